"""The test's side of a turn of `recorder` that waits."""

import itertools

from tests.support.server import events_of, wait_for

WHOLE = "0 1 2 3 4 5 6 7 8 9 "
NUMBERS = itertools.count()


class Gate:
    def __init__(self, folder):
        self.name = f"gate{next(NUMBERS)}"
        self.ask = {"model": "recorder", "input": f"wait {self.name}"}
        self.open = (folder / self.name).touch
        self._runs = folder / f"{self.name}.runs"

    def runs(self):
        return len(self._runs.read_text()) if self._runs.exists() else 0


def ended(client, response_id):
    def look():
        response = client.responses.retrieve(response_id)
        return response.status != "in_progress" and response

    return wait_for(look)


def first_events(client, gate):
    with client.responses.create(**gate.ask, background=True, stream=True) as stream:
        return [event.model_dump(exclude_unset=True) for event in itertools.islice(stream, 6)]


def resumed(server, seen):
    after = {"stream": True, "starting_after": seen[-1]["sequence_number"]}
    return seen + events_of(server.http.get(f"/v1/responses/{seen[0]['response']['id']}", params=after))
