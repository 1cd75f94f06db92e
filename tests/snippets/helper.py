"""Runs a tool, then answers for the port that it was given, with a source."""

from mlflow.genai.agent_server import stream


@stream()
def answer(request: dict):
    for item in (
        {"type": "function_call", "id": "f", "call_id": "c", "name": "tide_table", "arguments": "{}"},
        {"type": "function_call_output", "call_id": "c", "output": "12:00"},
    ):
        yield {"type": "response.output_item.done", "item": item}
    for words in ("High water is ", f"at noon in {request['custom_inputs']['port']}."):
        delta = {"type": "response.output_text.delta", "item_id": "m", "delta": words}
        yield {**delta, "custom_outputs": {"citations": [{"doc_uri": "tides.md"}]}}
