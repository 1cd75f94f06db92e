import mlflow
from mlflow.pyfunc import ResponsesAgent
from work import tokens_for


def question_of(request):
    content = request.input[-1].content
    return content if isinstance(content, str) else dict(content[0])["text"]


class Agent(ResponsesAgent):
    def predict(self, request):
        return {"output": [self.create_text_output_item("".join(tokens_for(question_of(request))), "m")]}

    def predict_stream(self, request):
        tokens = tokens_for(question_of(request))
        yield from (self.create_text_delta(token, "m") for token in tokens)
        yield {
            "type": "response.output_item.done",
            "item": self.create_text_output_item("".join(tokens), "m"),
        }


mlflow.models.set_model(Agent())
