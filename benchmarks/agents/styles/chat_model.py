import mlflow
from mlflow.types.llm import ChatChoiceDelta, ChatChunkChoice, ChatCompletionChunk
from work import tokens_for


class Agent(mlflow.pyfunc.ChatModel):
    def predict(self, context, messages, params):
        return {
            "choices": [
                {"message": {"role": "assistant", "content": "".join(tokens_for(messages[-1].content))}}
            ]
        }

    def predict_stream(self, context, messages, params):
        for token in tokens_for(messages[-1].content):
            yield ChatCompletionChunk(choices=[ChatChunkChoice(delta=ChatChoiceDelta(content=token))])


mlflow.models.set_model(Agent())
