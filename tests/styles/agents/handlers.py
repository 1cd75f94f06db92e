import threading

from mlflow.genai.agent_server import get_request_headers, stream
from mlflow.types.responses import ResponsesAgentRequest

together = threading.Barrier(3)


@stream()
async def streaming(request: ResponsesAgentRequest):
    question = request.input[-1].content
    if question == "meet":
        together.wait(60)
    yield {"type": "response.output_text.delta", "item_id": "m", "delta": "You said "}
    yield {"type": "response.output_text.delta", "item_id": "m", "delta": question}
    yield {"custom_outputs": {"headers": get_request_headers()}}
