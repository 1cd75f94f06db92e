"""Answers from the documents that its caller may read, and cites them. README.md shows how to run it."""

import os
from uuid import uuid4

import mlflow
from mlflow.pyfunc import ResponsesAgent
from mlflow.types.responses import ResponsesAgentRequest, ResponsesAgentResponse
from openai import OpenAI

from roadstead import caller
from roadstead.retrieval import Retriever, citations

INSTRUCTIONS = "Answer briefly, from these passages only. Cite each passage that you use by number, like [1]."
NOTHING_FOUND = "I found nothing about that in the documents that you may read."
MODEL = os.environ.get("HANDBOOK_MODEL", "writer")

handbook = Retriever("handbook", on_behalf_of=True)


def last_question(request: ResponsesAgentRequest) -> str:
    items = [item.model_dump() for item in request.input]
    content = next((item["content"] for item in reversed(items) if item.get("role") == "user"), "")
    return content if isinstance(content, str) else " ".join(part.get("text", "") for part in content)


class HandbookHelper(ResponsesAgent):
    def predict(self, request: ResponsesAgentRequest) -> ResponsesAgentResponse:
        question = last_question(request)
        # A failed search raises, so the model is never asked to answer without its sources.
        passages = handbook.search(question, num_results=3)
        text = self.write(question, passages) if passages else NOTHING_FOUND
        return ResponsesAgentResponse(
            output=[self.create_text_output_item(text, f"msg_{uuid4().hex}")],
            custom_outputs={"citations": citations(passages)},
        )

    def write(self, question: str, passages: list) -> str:
        numbered = "\n\n".join(f"[{n}] {passage.page_content}" for n, passage in enumerate(passages, 1))
        messages = [
            {"role": "system", "content": f"{INSTRUCTIONS}\n\n{numbered}"},
            {"role": "user", "content": question},
        ]
        # The model is called as the agent itself, which may use only what it declared.
        with OpenAI(base_url=f"{caller.host()}/v1", api_key=caller.service_token()) as models:
            return models.chat.completions.create(model=MODEL, messages=messages).choices[0].message.content


mlflow.models.set_model(HandbookHelper())
