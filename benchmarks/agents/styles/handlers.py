from mlflow.genai.agent_server import stream
from work import tokens_for


@stream()
async def streaming(request: dict):
    for token in tokens_for(request["input"][-1]["content"]):
        yield {"type": "response.output_text.delta", "item_id": "m", "delta": token}
