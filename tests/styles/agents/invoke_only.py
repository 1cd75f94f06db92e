import asyncio
import os
import time

from mlflow.genai.agent_server import get_request_headers, invoke


@invoke()
async def answer(request: dict):
    await asyncio.sleep(0)
    while "block_until" in request and not os.path.exists(request["block_until"]):  # noqa: ASYNC240, PTH110
        time.sleep(0.05)  # noqa: ASYNC251
    if "input" not in request:
        return {"got": request, "team": get_request_headers().get("x-team")}
    text = f"You said {request['input'][-1]['content']}"
    return {"output": [{"type": "message", "role": "assistant", "content": text}]}
