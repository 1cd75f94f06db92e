import mlflow
from openai import OpenAI

from roadstead import caller

ON_FILE = "The owner is ada@example.org, card 4111 1111 1111 1111, of Project Falcon."


@mlflow.trace(span_type="RETRIEVER")
def look_up():
    return [{"page_content": f"On file:\n{ON_FILE}"}]


@mlflow.trace
def letters(text):
    yield from text


def agent(question: str):
    if question == "raise":
        raise ValueError(ON_FILE)
    if question == "ask the model":
        client = OpenAI(base_url=caller.host() + "/v1", api_key=caller.service_token())
        client.chat.completions.create(model="helper", messages=[{"role": "user", "content": ON_FILE}])
    if question == "langchain":
        from langchain_core.language_models import FakeListChatModel
        from mlflow.langchain.langchain_tracer import MlflowLangchainTracer

        chunks = FakeListChatModel(responses=[ON_FILE]).stream(
            "Who?", {"callbacks": [MlflowLangchainTracer()]}
        )
        yield from (chunk.content for chunk in chunks)
        return
    yield from letters(look_up()[0]["page_content"] if question == "look up" else f"You said: {question}")
