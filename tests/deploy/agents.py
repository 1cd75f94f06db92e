"""A small agent that says which version it is, and the calls that the deploy tests share."""

import json

SOURCE = """
import os, pathlib, time
import mlflow
from mlflow.pyfunc import ResponsesAgent

print("loading {word}")

class Agent(ResponsesAgent):
    def predict(self, request):
        asked = request.custom_inputs or {{}}
        if "until" in asked:
            while not pathlib.Path(asked["until"]).exists():
                time.sleep(0.01)
        if "burn" in asked:
            # To the server this is a whole core in use, even on a machine that has none to spare.
            time.process_time = time.monotonic
            time.sleep(asked["burn"])
        outputs = asked.get("outputs") or {outputs}
        if "variables" in asked:
            outputs = {{name: os.environ.get(name) for name in asked["variables"]}}
        return {{"output": [self.create_text_output_item("{word}", "m")], "custom_outputs": outputs}}

    def predict_stream(self, request):
        yield self.create_text_delta("{word}"[:1], "m")
        reply = self.predict(request)
        yield {{"type": "response.output_item.done", "item": reply["output"][0], **{stream_extras}}}

mlflow.models.set_model(Agent())
"""


def write_agent(folder, word, outputs=None, stream_extras='{"custom_outputs": reply["custom_outputs"]}'):
    folder.mkdir(parents=True, exist_ok=True)
    path = folder / "agent.py"
    path.write_text(SOURCE.format(word=word, outputs=outputs or {}, stream_extras=stream_extras))
    return path


def deploy(server, folder, name, word, *options, check=True, **agent):
    return server.cli(
        "deploy", write_agent(folder / word, word, **agent), "--name", name, *options, check=check
    )


def said(response):
    assert response.status_code == 200, response.text
    return response.json()["output"][0]["content"][0]["text"]


def ask(server, name, **fields):
    return said(server.invoke(name, {"input": "Who are you?", **fields}))


def versions(server, name):
    return {
        version["name"]: version
        for version in server.http.get(f"/api/v1/endpoints/{name}").json()["versions"]
    }


def write_json(path, value):
    path.write_text(json.dumps(value))
    return path
