import mlflow
from mlflow.types.llm import (
    ChatChoice,
    ChatChoiceDelta,
    ChatChunkChoice,
    ChatCompletionChunk,
    ChatCompletionResponse,
    ChatMessage,
)


class Echo(mlflow.pyfunc.ChatModel):
    def predict(self, context, messages, params):
        seen = {"params": params.to_dict(), "config": dict(context.model_config or {})}
        message = ChatMessage(role="assistant", content=f"You said {messages[-1].content}")
        return ChatCompletionResponse(choices=[ChatChoice(message=message)], custom_outputs=seen)

    def predict_stream(self, context, messages, params):
        for text in ("You said ", messages[-1].content):
            yield ChatCompletionChunk(choices=[ChatChunkChoice(delta=ChatChoiceDelta(content=text))])


mlflow.models.set_model(Echo())
