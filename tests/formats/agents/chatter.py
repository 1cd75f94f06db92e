import script
from mlflow.models import set_model
from mlflow.pyfunc import ChatAgent
from mlflow.types.agent import ChatAgentChunk, ChatAgentResponse


def heard(messages, context, custom_inputs):
    return {
        "messages": [message.model_dump(exclude_none=True) for message in messages],
        "context": context and context.model_dump(exclude_none=True),
        "custom_inputs": custom_inputs,
    }


class Chatter(ChatAgent):
    def predict(self, messages, context=None, custom_inputs=None):
        given = heard(messages, context, custom_inputs)
        return script.reply(custom_inputs or {}, given, ChatAgentResponse, "messages")

    def predict_stream(self, messages, context=None, custom_inputs=None):
        given = heard(messages, context, custom_inputs)
        default = [{"delta": {"role": "assistant", "id": "m", "content": t}} for t in ("Hello", " there.")]
        yield from script.chunks(custom_inputs or {}, given, ChatAgentChunk, default)


set_model(Chatter())
