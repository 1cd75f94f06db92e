"""An async agent whose stream stays open until long after the last one has arrived."""

import asyncio

import mlflow
from mlflow.pyfunc import ResponsesAgent
from texts import LINGERING_SECONDS, WAITING_TOKENS


class Lingering(ResponsesAgent):
    def message(self):
        return self.create_text_output_item("".join(WAITING_TOKENS), "msg_1")

    async def predict(self, request):
        return {"output": [self.message()]}

    async def predict_stream(self, request):
        for token in WAITING_TOKENS:
            yield self.create_text_delta(token, "msg_1")
            await asyncio.sleep(LINGERING_SECONDS / len(WAITING_TOKENS))
        yield {"type": "response.output_item.done", "item": self.message()}


mlflow.models.set_model(Lingering())
