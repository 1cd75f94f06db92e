import script
from mlflow.models import set_model
from mlflow.pyfunc import ResponsesAgent
from mlflow.types.responses import ResponsesAgentResponse, ResponsesAgentStreamEvent


class Responder(ResponsesAgent):
    def predict(self, request):
        heard = request.model_dump(exclude_none=True)
        return script.reply(request.custom_inputs or {}, heard, ResponsesAgentResponse, "output")

    def predict_stream(self, request):
        heard = request.model_dump(exclude_none=True)
        default = [self.create_text_delta(text, "m") for text in ("Hello", " there.")]
        yield from script.chunks(request.custom_inputs or {}, heard, ResponsesAgentStreamEvent, default)


set_model(Responder())
