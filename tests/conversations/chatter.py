import mlflow
from mlflow.pyfunc import ChatAgent


class Chatter(ChatAgent):
    def predict(self, messages, context=None, custom_inputs=None):
        if messages[-1].content == "call":
            call = {"id": "call_1", "type": "function", "function": {"name": "tide", "arguments": "{}"}}
            return {"messages": [{"role": "assistant", "content": "", "id": "m", "tool_calls": [call]}]}
        heard = " ".join(f"{message.role}={message.content}" for message in messages)
        return {"messages": [{"role": "assistant", "content": heard, "id": "m"}]}


mlflow.models.set_model(Chatter())
