import asyncio
import inspect
from pathlib import Path

import pytest

from roadstead.client import AsyncClient, Client
from tests.support.server import Server


@pytest.fixture(scope="package")
def server(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("client"), Path(__file__).parent / "agent.py") as running:
        yield running


class Awaited:
    """Lets one test drive either client."""

    def __init__(self, client, loop):
        self.client, self.run = client, loop.run_until_complete

    def __getattr__(self, name):
        def method(*arguments, **options):
            result = getattr(self.client, name)(*arguments, **options)
            return self._iterate(result) if inspect.isasyncgen(result) else self.run(result)

        return method

    def _iterate(self, generator):
        try:
            while (value := self.run(anext(generator, None))) is not None:
                yield value
        finally:
            self.run(generator.aclose())


@pytest.fixture(params=["sync", "async"])
def connect(request, server):
    made, loop = [], asyncio.new_event_loop()

    def make(url=server.url, token=server.token):
        made.append(Client(url, token) if request.param == "sync" else Awaited(AsyncClient(url, token), loop))
        return made[-1]

    yield make
    for client in made:
        client.close()
    loop.run_until_complete(loop.shutdown_asyncgens())
    loop.close()


@pytest.fixture
def client(connect):
    return connect()
