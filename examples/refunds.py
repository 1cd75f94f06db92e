# /// script
# dependencies = ["mlflow-skinny>=3.1", "numpy", "openai", "pandas"]
# ///
"""A support agent that looks up orders freely, and asks before it refunds one.

Set OPENAI_BASE_URL, OPENAI_API_KEY and OPENAI_MODEL, then: roadstead serve examples/refunds.py
"""

import hashlib
import hmac
import json
import os
import secrets
import threading
import time

import mlflow
from mlflow.pyfunc import ResponsesAgent
from mlflow.types.responses import ResponsesAgentResponse, ResponsesAgentStreamEvent
from openai import OpenAI

from roadstead import caller

mlflow.openai.autolog()

INSTRUCTIONS = "You help with orders. Use the tools, and report what they return."
MAX_MODEL_CALLS = 6
APPROVAL_SECONDS = 3600
APPROVAL_KEY = (os.environ.get("APPROVAL_KEY") or secrets.token_hex()).encode()

client = OpenAI(base_url=os.environ["OPENAI_BASE_URL"])
model = os.environ["OPENAI_MODEL"]
orders = {
    "A-100": {"item": "kettle", "price": 40, "refunded": False},
    "A-200": {"item": "lamp", "price": 65, "refunded": False},
}
orders_lock = threading.Lock()


@mlflow.trace(span_type="TOOL")
def look_up_order(order_id):
    """Get an order's item, its price and whether it was refunded."""
    return dict(orders.get(order_id) or {"error": "There is no such order."})


@mlflow.trace(span_type="TOOL")
def refund_order(order_id):
    """Refund an order in full."""
    # An approval can be sent twice, so the second time must do nothing.
    with orders_lock:
        order = orders.get(order_id)
        if order is None or order["refunded"]:
            return {"error": "There is no such order, or it was already refunded."}
        order["refunded"] = True
    return {"refunded": order["price"]}


TOOLS = {tool.__name__: tool for tool in (look_up_order, refund_order)}
NEEDS_APPROVAL = {"refund_order"}
PARAMETERS = {"type": "object", "properties": {"order_id": {"type": "string"}}, "required": ["order_id"]}
TOOL_SPECS = [
    {"type": "function", "function": {"name": name, "description": tool.__doc__, "parameters": PARAMETERS}}
    for name, tool in TOOLS.items()
]


def run_tool(name, arguments):
    try:
        tool, order_id = TOOLS[name], str(json.loads(arguments)["order_id"])
    except (KeyError, TypeError, ValueError):
        return json.dumps({"error": "Call one of the tools, with an order_id."})
    return json.dumps(tool(order_id))


def approval_id(name, arguments, expires):
    """The caller writes the history. The signature shows that this agent proposed this call to this caller."""
    proposal = json.dumps([caller.name(), name, arguments, str(expires)]).encode()
    return f"mcpr_{expires}_{hmac.new(APPROVAL_KEY, proposal, hashlib.sha256).hexdigest()[:32]}"


def is_genuine(asked):
    expires = asked["id"].removeprefix("mcpr_").partition("_")[0]
    expected = approval_id(asked["name"], asked["arguments"], expires)
    return hmac.compare_digest(asked["id"].encode(), expected.encode()) and int(expires) > time.time()


def as_messages(items):
    """The conversation for the model. A call goes in together with its result."""
    calls = {item["call_id"]: item for item in items if item["type"] == "function_call"}
    messages = [{"role": "system", "content": INSTRUCTIONS}]
    for item in items:
        if item["type"] == "message":
            content = item["content"]
            text = content if isinstance(content, str) else "".join(p.get("text", "") for p in content)
            messages.append({"role": item["role"], "content": text})
        elif item["type"] == "function_call_output" and (call := calls.get(item["call_id"])):
            function = {"name": call["name"], "arguments": call["arguments"]}
            tool_call = {"id": call["call_id"], "type": "function", "function": function}
            messages.append({"role": "assistant", "tool_calls": [tool_call]})
            messages.append({"role": "tool", "tool_call_id": call["call_id"], "content": item["output"]})
    return messages


class Refunds(ResponsesAgent):
    def predict(self, request):
        return ResponsesAgentResponse(output=[event.item for event in self.predict_stream(request)])

    def predict_stream(self, request):
        items = [item.model_dump(exclude_none=True) for item in request.input]
        for item in self.steps(items):
            items.append(item)
            yield ResponsesAgentStreamEvent(type="response.output_item.done", item=item)

    def steps(self, items):
        yield from self.settle_approvals(list(items))
        for _ in range(MAX_MODEL_CALLS):
            reply = client.chat.completions.create(model=model, messages=as_messages(items), tools=TOOL_SPECS)
            message = reply.choices[0].message
            if message.content:
                yield self.say(message.content)
            calls = [(call.function.name, call.function.arguments) for call in message.tool_calls or ()]
            for name, arguments in calls:
                if name in NEEDS_APPROVAL:
                    yield self.ask(name, arguments)
                else:
                    yield from self.report(name, arguments, run_tool(name, arguments))
            if not calls or any(name in NEEDS_APPROVAL for name, _ in calls):
                return
        yield self.say("I could not finish that. Please ask again in smaller steps.")

    def settle_approvals(self, items):
        """Only the decisions that end the conversation are new. Earlier ones were settled in their own turn."""
        requests = {item["id"]: item for item in items if item["type"] == "mcp_approval_request"}
        while items and (decision := items.pop())["type"] == "mcp_approval_response":
            if (asked := requests.pop(decision["approval_request_id"], None)) is None:
                continue
            if not is_genuine(asked):
                result = json.dumps({"error": "This approval is not valid. Nothing was done."})
            elif decision["approve"] is True:
                result = run_tool(asked["name"], asked["arguments"])
            else:
                result = json.dumps({"error": "The user declined. Nothing was done."})
            yield from self.report(asked["name"], asked["arguments"], result)

    def say(self, text):
        return self.create_text_output_item(text, f"msg_{secrets.token_hex(8)}")

    def ask(self, name, arguments):
        return {
            "type": "mcp_approval_request",
            "id": approval_id(name, arguments, int(time.time()) + APPROVAL_SECONDS),
            "server_label": "orders",
            "name": name,
            "arguments": arguments,
        }

    def report(self, name, arguments, result):
        call_id = f"call_{secrets.token_hex(8)}"
        yield self.create_function_call_item(f"fc_{call_id}", call_id, name, arguments)
        yield self.create_function_call_output_item(call_id, result)


mlflow.models.set_model(Refunds())
