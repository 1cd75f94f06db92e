"""An agent that answers questions from an index of documents, and cites them.

This is an ordinary MLflow ResponsesAgent. Copy it, and give it your own files:

    roadstead serve docs_helper.py --resource index:demo.documents
    roadstead index add demo.documents FOLDER --prune

With no model it quotes the passages that it finds. To have a model write the answers, set these variables:

    DEMO_MODEL_URL   the base URL of any OpenAI-compatible server
    DEMO_MODEL       optional: the model's name; by default the first that the server lists
    DEMO_MODEL_KEY   optional: the server's API key
"""

# mypy: allow-subclassing-any, allow-untyped-decorators

import os
import re
from collections.abc import Iterator
from typing import Any
from uuid import uuid4

import mlflow
from mlflow.entities import Document
from mlflow.pyfunc import ResponsesAgent
from mlflow.types.responses import ResponsesAgentRequest, ResponsesAgentResponse, ResponsesAgentStreamEvent

from roadstead.retrieval import Retriever, citations

NOTHING_FOUND = "I found nothing about that in the documents. Try asking what a visitor berth costs."
NO_MODEL = "No model is configured, so I am quoting the passages that match best."
INSTRUCTIONS = "Answer briefly, from these passages only. Cite each passage that you use by number, like [1]."
RETRIEVER = Retriever("demo.documents")


def search(question: str) -> list[Document]:
    """The best passages, without any far behind the first. A failed search raises, and so fails the turn."""
    found = RETRIEVER.search(question, num_results=3) if question.strip() else []
    return [passage for passage in found if passage.metadata["score"] > 0.6 * found[0].metadata["score"]]


def numbered(passages: list[Document]) -> str:
    return "\n\n".join(f"[{number}] {passage.page_content}" for number, passage in enumerate(passages, 1))


def last_question(request: ResponsesAgentRequest) -> str:
    items = [item.model_dump() for item in request.input]
    content = next((item["content"] for item in reversed(items) if item.get("role") == "user"), "")
    return content if isinstance(content, str) else " ".join(part.get("text", "") for part in content)


class DocsHelper(ResponsesAgent):
    def __init__(self) -> None:
        self.client = None
        if url := os.environ.get("DEMO_MODEL_URL"):
            from openai import OpenAI

            mlflow.openai.autolog()
            # Without a key of its own the client would send OPENAI_API_KEY, which is meant for another host.
            self.client = OpenAI(base_url=url, api_key=os.environ.get("DEMO_MODEL_KEY") or "none")
            self.model = os.environ.get("DEMO_MODEL") or self.client.models.list().data[0].id

    def predict(self, request: ResponsesAgentRequest) -> ResponsesAgentResponse:
        *_, completed = self.answer(request)
        return ResponsesAgentResponse(**completed["response"], custom_outputs=completed["custom_outputs"])

    def predict_stream(self, request: ResponsesAgentRequest) -> Iterator[ResponsesAgentStreamEvent]:
        for event in self.answer(request):
            yield ResponsesAgentStreamEvent(**event)

    def answer(self, request: ResponsesAgentRequest) -> Iterator[dict[str, Any]]:
        question = last_question(request)
        passages = search(question)

        item_id, text = f"msg_{uuid4().hex}", ""
        usage: dict[str, Any] = {}
        for piece in self.write(question, passages, usage):
            text += piece
            yield self.create_text_delta(piece, item_id)

        item = self.create_text_output_item(text, item_id)
        yield {"type": "response.output_item.done", "item": item}
        yield {
            "type": "response.completed",
            "response": {"output": [item], "usage": usage or None},
            "custom_outputs": {"citations": citations(passages)},
        }

    def write(self, question: str, passages: list[Document], usage: dict[str, Any]) -> Iterator[str]:
        """Yield the answer piece by piece, and fill in `usage` if a model wrote it."""
        if not passages or self.client is None:
            yield from re.findall(
                r"\S+\s*", f"{NO_MODEL}\n\n{numbered(passages)}" if passages else NOTHING_FOUND
            )
            return

        written = ""
        for chunk in self.client.chat.completions.create(
            model=self.model,
            messages=[
                {"role": "system", "content": f"{INSTRUCTIONS}\n\n{numbered(passages)}"},
                {"role": "user", "content": question},
            ],
            stream=True,
            stream_options={"include_usage": True},
        ):
            if chunk.choices and (piece := chunk.choices[0].delta.content):
                written += piece
                yield piece
            if chunk.usage:
                usage.update(
                    input_tokens=chunk.usage.prompt_tokens,
                    output_tokens=chunk.usage.completion_tokens,
                    total_tokens=chunk.usage.total_tokens,
                    input_tokens_details={"cached_tokens": 0},
                    output_tokens_details={"reasoning_tokens": 0},
                )
        # Small models often forget to cite.
        if not re.search(r"\[\d+\]", written):
            yield "\n\nPassages consulted: " + " ".join(f"[{n}]" for n in range(1, len(passages) + 1))


mlflow.models.set_model(DocsHelper())
