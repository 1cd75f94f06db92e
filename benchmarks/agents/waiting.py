"""A sync agent that spends its time waiting, as one that calls a model does."""

import time

import mlflow
from mlflow.pyfunc import ResponsesAgent
from mlflow.types.responses import ResponsesAgentResponse, ResponsesAgentStreamEvent
from texts import WAITING_SECONDS, WAITING_TOKENS


class Waiting(ResponsesAgent):
    def message(self):
        return self.create_text_output_item("".join(WAITING_TOKENS), "msg_1")

    def predict(self, request):
        return ResponsesAgentResponse(output=[self.message()])

    def predict_stream(self, request):
        for token in WAITING_TOKENS:
            time.sleep(WAITING_SECONDS / len(WAITING_TOKENS))
            yield ResponsesAgentStreamEvent(**self.create_text_delta(token, "msg_1"))
        yield ResponsesAgentStreamEvent(type="response.output_item.done", item=self.message())


mlflow.models.set_model(Waiting())
