import mlflow
from mlflow.pyfunc import ChatAgent
from mlflow.types.agent import ChatAgentChunk
from work import tokens_for


class Agent(ChatAgent):
    def predict(self, messages, context=None, custom_inputs=None):
        return {
            "messages": [
                {"role": "assistant", "content": "".join(tokens_for(messages[-1].content)), "id": "m"}
            ]
        }

    def predict_stream(self, messages, context=None, custom_inputs=None):
        for token in tokens_for(messages[-1].content):
            yield ChatAgentChunk(delta={"role": "assistant", "content": token, "id": "m"})


mlflow.models.set_model(Agent())
