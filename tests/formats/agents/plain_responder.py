from mlflow.models import set_model
from mlflow.pyfunc import ResponsesAgent
from mlflow.types.responses import ResponsesAgentRequest, ResponsesAgentResponse


class PlainResponder(ResponsesAgent):
    def predict(self, request: ResponsesAgentRequest) -> ResponsesAgentResponse:
        item = self.create_text_output_item("All at once.", "m")
        return ResponsesAgentResponse(output=[item], custom_outputs={"whole": True})


set_model(PlainResponder())
