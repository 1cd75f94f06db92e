from mlflow.models import set_model
from mlflow.pyfunc import ChatAgent
from mlflow.types.agent import ChatAgentMessage, ChatAgentResponse


class PlainChatter(ChatAgent):
    def predict(self, messages, context=None, custom_inputs=None):
        message = ChatAgentMessage(role="assistant", content="All at once.", id="m")
        return ChatAgentResponse(messages=[message], custom_outputs={"whole": True})


set_model(PlainChatter())
