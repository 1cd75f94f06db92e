"""`roadstead demo` as a newcomer runs it, and what the tests of it share."""

import json
import subprocess
from pathlib import Path

from tests.support.server import ROADSTEAD, Server

CHECKOUT = Path(__file__).parents[2]
QUESTION = "What does a visitor berth cost?"
PASSAGE = "A visitor berth costs 3 crowns per metre of length per night."
# A model configured in the developer's shell must not answer the tests.
NO_MODEL = {"DEMO_MODEL_URL": "", "DEMO_MODEL": "", "DEMO_MODEL_KEY": ""}


class Demo(Server):
    def __init__(self, folder, *options, program=ROADSTEAD, **variables):
        super().__init__(folder, *options, env=NO_MODEL | variables, command=["demo"], program=program)

    def ask(self, question=QUESTION, stream=False, **extra):
        responses = self.openai().responses
        return responses.create(model="docs_helper", input=question, stream=stream, extra_body=extra)

    def chat(self, *message, typed=""):
        """What `roadstead chat` prints, without its line breaks."""
        return " ".join(self.cli("chat", "docs_helper", *message, input=typed).stdout.split())

    def only_row(self, where):
        query = f"SELECT * FROM docs_helper_payload_request_logs WHERE {where}"
        (row,) = json.loads(self.cli("sql", query, "--json").stdout)
        return row


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def spans_by_type(row):
    spans = json.loads(row["trace"])["data"]["spans"]
    decoded = [{name: json.loads(value) for name, value in span["attributes"].items()} for span in spans]
    by_type = {attributes["mlflow.spanType"]: attributes for attributes in decoded}
    assert len(by_type) == len(spans)
    return by_type
