"""The workload: no waiting, one traced retriever and one traced "model". With the root, three spans."""

import mlflow
from mlflow.entities import SpanType
from mlflow.pyfunc import ResponsesAgent
from mlflow.types.responses import ResponsesAgentResponse, ResponsesAgentStreamEvent
from texts import PASSAGES, TOKENS


@mlflow.trace(span_type=SpanType.RETRIEVER)
def retrieve(question):
    return [{"page_content": text, "metadata": {"doc_uri": f"{n}.md"}} for n, text in enumerate(PASSAGES)]


@mlflow.trace(span_type=SpanType.LLM)
def generate(question, documents):
    return list(TOKENS)


def tokens_for(request):
    question = request.input[-1].content
    return generate(question, retrieve(question))


def reply(request):
    item = ResponsesAgent.create_text_output_item("".join(tokens_for(request)), "msg_1")
    return ResponsesAgentResponse(output=[item])


def events(request):
    tokens = tokens_for(request)
    for token in tokens:
        yield ResponsesAgentStreamEvent(**ResponsesAgent.create_text_delta(token, "msg_1"))
    item = ResponsesAgent.create_text_output_item("".join(tokens), "msg_1")
    yield ResponsesAgentStreamEvent(type="response.output_item.done", item=item)


class Quick(ResponsesAgent):
    def predict(self, request):
        return reply(request)

    def predict_stream(self, request):
        yield from events(request)


mlflow.models.set_model(Quick())
