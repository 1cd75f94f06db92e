"""One way of calling an agent over HTTP."""

from dataclasses import dataclass

from tests.formats.reading import REDUCERS, gist
from tests.support.server import Server, events_of

FORMATS = ["chat_agent", "responses", "chat_completions"]


@dataclass
class Way:
    server: Server
    agent: str
    wire: str
    stream: bool

    @property
    def path(self):
        paths = {"responses": "/v1/responses", "chat_completions": "/v1/chat/completions"}
        return paths.get(self.wire, f"/serving-endpoints/{self.agent}/invocations")

    def body(self, script=None, conversation=None, **fields):
        conversation = conversation or [{"role": "user", "content": "When is high water?"}]
        key = "input" if self.wire == "responses" else "messages"
        return {
            "model": self.agent,
            key: conversation,
            "stream": self.stream,
            "custom_inputs": script,
            **fields,
        }

    def post(self, *arguments, **fields):
        return self.server.http.post(self.path, json=self.body(*arguments, **fields))

    def read(self, response):
        assert response.status_code == 200, response.text
        if not self.stream:
            return response.json()
        assert response.text.endswith("data: [DONE]\n\n")
        return REDUCERS[self.wire](events_of(response))

    def reply(self, *arguments, **fields):
        return self.read(self.post(*arguments, **fields))

    def gist(self, *arguments, **fields):
        return gist(self.wire, self.reply(*arguments, **fields))

    def heard(self, conversation=None, **fields):
        """The request as the agent got it."""
        return self.reply({"echo": True}, conversation, **fields)["custom_outputs"]["heard"]
