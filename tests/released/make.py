"""Makes the data folder of a release: python -m tests.released.make 0.1.0

A folder that is committed is never made again. Every later version must open it.
"""

import json
import shutil
import sys
import tempfile
from pathlib import Path

from roadstead.client import Client
from tests.support.server import Server

HERE = Path(__file__).parent
KEPT = ("roadstead.db", "secret-key", "storage")
VIEWS = ("helper_payload", "helper_payload_request_logs", "helper_payload_assessment_logs")
AGENT = """
import os

from roadstead.retrieval import Retriever


def agent(question: str, history: list) -> str:
    passage = Retriever("handbook").search(question)[0].page_content
    return f"{os.environ['GREETING']} {len(history)} {passage}"
"""


def fill(server):
    (server.folder / "helper.py").write_text(AGENT)
    (server.folder / "tides.md").write_text("High water is at noon.\n")
    (server.folder / "golden.jsonl").write_text('{"request": "water", "expected_tools": []}\n')
    server.cli("index", "add", "handbook", "tides.md")
    for greeting in ("Ahoy", "Hallo"):
        server.cli("deploy", "helper.py", "--resource", "index:handbook", "--env", f"GREETING={greeting}")
    server.cli("gateway", "guard", "helper", "--mask", "falcon")
    token = server.user("ada", helper="CAN_QUERY")
    ada = server.openai(token)
    conversation = ada.conversations.create().id
    ada.responses.create(model="helper", input="water 🌊", conversation=conversation)
    first = ada.responses.create(model="helper", input="water")
    second = ada.responses.create(model="helper", input="water", previous_response_id=first.id)
    list(
        ada.chat.completions.create(
            model="helper", messages=[{"role": "user", "content": "water"}], stream=True
        )
    )
    rating = {"is_good": False, "comment": "Which day?", "corrected_answer": "At noon on Monday."}
    Client(server.url, token).feedback("helper", first.id, **rating)
    server.cli("dataset", "add", "helper", "reviewed", first.id)
    server.cli("evaluate", "golden.jsonl", "--endpoint", "helper", "--metrics", "expected_tools")
    return {
        "token": token,
        "conversation": conversation,
        "response": second.id,
        "review_link": server.http.get("/api/v1/endpoints/helper")
        .json()["review_app_url"]
        .removeprefix(server.url),
        "views": {view: server.sql(f"SELECT * FROM {view}") for view in VIEWS},
    }


def main(release):
    (target := HERE / release / "data").mkdir(parents=True)
    with tempfile.TemporaryDirectory() as folder:
        with Server(folder) as server:
            facts = fill(server)
        for source in (server.data / name for name in KEPT):
            (shutil.copytree if source.is_dir() else shutil.copy)(source, target / source.name)
    (target.parent / "facts.json").write_text(json.dumps(facts, indent=1) + "\n")


if __name__ == "__main__":
    main(sys.argv[1])
