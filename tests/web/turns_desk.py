"""A server with live agents whose turns have rich traces, and an endpoint with a day of stored history."""

import json
import random
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from types import SimpleNamespace

from roadstead.core.ids import now_ms
from roadstead.store.database import Database
from roadstead.store.periods import HOUR_MS
from tests.insight.history import add_endpoint, assess, rating
from tests.store.rows import store, turn
from tests.support.server import Server

HOSTILE = (
    "<img src=x onerror=window.hacked=1><script>window.hacked=1</script> "
    "[link](javascript:window.hacked=1) ![pixel](/pixel.png) " + "W" * 300
)

GUIDE = """
import os, time
import mlflow, openai
from mlflow.entities import Document
from roadstead import caller

ANSWER = "A **12 m** boat pays 36 euros a night [1].\\n\\n"
ANSWER += "| Length | Fee |\\n|---|---|\\n| to 10 m | 28 |\\n| to 14 m | 36 |"

@mlflow.trace(span_type="RETRIEVER")
def search(query, echo):
    time.sleep(0.03)
    metadata = {"doc_uri": echo or "handbook/fees.md", "title": echo or "Berth fees", "score": 0.8312}
    return [
        Document(page_content=echo or "Boats of up to 14 m pay 36 euros a night.", metadata=metadata),
        Document(page_content="Call on channel 12. 港の案内", metadata={"doc_uri": "handbook/arrival.md"}),
    ]

@mlflow.trace(span_type="TOOL")
def free_berths(length, fail):
    time.sleep(0.01)
    if fail:
        raise KeyError(fail)
    return {"booking": 9007199254740993123, "berths": ["B4", "C7"]}

@mlflow.trace(span_type="CHAT_MODEL")
def chat(model, messages):
    time.sleep(0.06)
    usage = {"input_tokens": 412, "output_tokens": 58, "total_tokens": 470}
    mlflow.get_current_active_span().set_attribute("mlflow.chat.tokenUsage", usage)
    call = {"id": "1", "type": "function", "function": {"name": "free_berths", "arguments": '{"length": 12}'}}
    said = {"content": ANSWER} if len(messages) > 2 else {"content": None, "tool_calls": [call]}
    return {"model": model, "choices": [{"message": {"role": "assistant", **said}}]}

class Guide(mlflow.pyfunc.ResponsesAgent):
    def predict(self, request):
        asked, question = request.custom_inputs or {}, request.input[-1].content
        for batch in range(asked.get("batches", 0)):
            with mlflow.start_span(f"batch {batch}", "CHAIN"):
                for step in range(9):
                    with mlflow.start_span(f"step {batch}.{step}", "TOOL") as span:
                        span.set_inputs({"code": f"k{batch}x{step}"})
        echo = asked.get("echo")
        with mlflow.start_span(echo or "plan", "CHAIN"):
            search(question, echo)
            messages = [{"role": "system", "content": "You are the harbour's guide."}]
            messages.append({"role": "user", "content": question})
            messages.append(chat("small-model", messages)["choices"][0]["message"])
            messages.append({"role": "tool", "content": str(free_berths(12, asked.get("fail"))["berths"])})
        if asked.get("delegate"):
            url = caller.host() + "/serving-endpoints"
            client = openai.OpenAI(base_url=url, api_key=os.environ["DATABRICKS_TOKEN"])
            client.responses.create(model="tides", input="When is high water?")
        chat("small-model", messages)
        return {"output": [self.create_text_output_item(echo or ANSWER, "answer")]}

mlflow.models.set_model(Guide())
"""

TIDES = """
def agent(question: str):
    return "High water is at 14:20."
"""

TOPICS = [
    ("Can I stay for the winter?", "Yes. Winter berths run from November to March, at half the nightly fee."),
    ("Where can I get diesel?", "The fuel pontoon is at the end of pier A, and is open from 8 to 18."),
    ("How deep is the entrance at low water?", "It is dredged to 2.8 m below chart datum."),
    ("Is there a refund if I leave early?", "Unused nights are refunded if you tell the office a day ahead."),
    ("返品はできますか", "はい、三十日以内であれば返品できます。"),
]


def make_history(database, count):
    """The rows of `archive`, newest first. Every tenth is an evaluation's, and v2 is quicker than v1."""
    (endpoint, versions), chance, now = add_endpoint(database, "archive"), random.Random(2), now_ms()
    rows = []
    for number in range(count):
        question, answer = TOPICS[number % len(TOPICS)]
        status = 424 if number % 17 == 4 else 499 if number % 41 == 8 else 200
        is_new = number // 3 % 2
        duration = int(chance.lognormvariate(7.0 if is_new else 7.5, 0.3))
        said = {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": answer}]}
        rows.append(
            turn(
                f"turn-{number}",
                endpoint_id=endpoint,
                version_id=versions[is_new],
                user_id=f"skipper-{number // 3 % 7}",
                conversation_id=f"talk-{number // 3}" if number // 3 % 3 else None,
                origin="evaluation" if number % 10 == 9 else "api",
                format="responses",
                started_at=now - HOUR_MS // 2 - number * 22 * HOUR_MS // count,
                duration_ms=duration,
                first_token_ms=duration // 4,
                status_code=status,
                input_tokens=chance.randrange(300, 900),
                output_tokens=chance.randrange(40, 200),
                question=f"{question} (#{number})",
                answer=answer if status == 200 else None,
                error="TimeoutError: the berth list did not answer" if status == 424 else None,
                response=json.dumps({"output": [said] if status == 200 else []}),
            )
        )
    assert not any(store(database, *rows))
    ratings = {row.id: "negative" if chance.random() < 0.2 else "positive" for row in rows[::3]}
    assess(database, ((turn_id, rating(value)) for turn_id, value in ratings.items()))
    judge = {"source_type": "llm_judge", "source_id": "judge", "name": "groundedness"}
    assess(database, ((row.id, judge | {"value": chance.random() < 0.9}) for row in rows[::2]))
    return rows, ratings, versions


@contextmanager
def open_desk(folder, turns=180):
    url = f"sqlite:///{folder / 'turns.db'}"
    database = Database(url)
    database.migrate()
    rows, ratings, versions = make_history(database, turns)
    add_endpoint(database, "unused")
    (folder / "guide.py").write_text(GUIDE)
    (folder / "tides.py").write_text(TIDES)
    with Server(folder, "guide.py", "tides.py", "--resource", "endpoint:tides", "--database", url) as server:

        def ask(question, conversation=None, user=None, **custom_inputs):
            """The turn's id, whether or not it failed."""
            context = {"conversation_id": conversation, "user_id": user}
            body = {"input": question, "custom_inputs": custom_inputs, "context": context}
            return server.invoke("guide", body).headers["x-request-id"]

        def write(change, *arguments):
            # Playwright's event loop occupies this thread.
            with ThreadPoolExecutor(1) as pool:
                return pool.submit(change, database, *arguments).result()

        yield SimpleNamespace(
            server=server, write=write, rows=rows, ratings=ratings, versions=versions, ask=ask
        )
    database.close()
