import asyncio
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

from prometheus_client.parser import text_string_to_metric_families

from roadstead.store.database import Database
from roadstead.store.turns import TurnLog
from tests.store.rows import turn
from tests.support.postgres import free_port
from tests.support.server import wait_for


def scrape(server):
    text = server.http.get("/metrics").raise_for_status().text
    samples = [sample for family in text_string_to_metric_families(text) for sample in family.samples]
    return lambda name, **labels: sum(
        sample.value for sample in samples if sample.name == name and sample.labels.items() >= labels.items()
    )


def test_turns_and_refusals_are_counted(server):
    before = scrape(server)
    server.invoke("echo", {"input": "hello"})
    server.invoke("echo", {"input": "hello", "stream": True})
    server.invoke("echo", {"input": "fail"})
    server.invoke("echo", {"input": 7})
    with server.client("wrong") as stranger:
        server.invoke("echo", {"input": "hello"}, stranger)
    server.invoke("made-up", {"input": "hello"})
    after = scrape(server)

    def growth(name, **labels):
        return after(f"roadstead_{name}", **labels) - before(f"roadstead_{name}", **labels)

    version = {"endpoint": "echo", "version": "v1"}
    assert [growth("turns_total", **version, status=status) for status in ("200", "424")] == [2, 1]
    assert growth("turns_total", endpoint="echo", version="", status="400") == 1
    assert (
        growth("turn_seconds_count", **version) == growth("turn_seconds_bucket", **version, le="640.0") == 2
    )
    assert (growth("first_token_seconds_count", **version), growth("commit_seconds_count")) == (1, 4)
    assert growth("refusals_total", endpoint="echo", status="401") == 1
    assert growth("refusals_total", endpoint="", status="404") == 1
    assert after("roadstead_workers", **version) >= 1
    assert sys.platform != "linux" or after("process_resident_memory_bytes") > 0


def test_tokens_are_counted(tmp_path):
    async def main():
        log = TurnLog(database)
        for name, tokens in (("a", 5), ("b", 7), ("c", -1), ("d", None)):
            await log.store(turn(name, input_tokens=tokens, output_tokens=2))
        return log.figures.versions["endpoint-1", None]

    with closing(Database(f"sqlite:///{tmp_path / 'db'}")) as database:
        database.migrate()
        figures = asyncio.run(main())
    assert (figures.input_tokens, figures.output_tokens) == (12, 8)


def test_turns_under_way_and_the_lag_of_a_forward(server, tmp_path):
    server.forward("away", kind="otlp", url=f"http://127.0.0.1:{free_port()}")
    with ThreadPoolExecutor() as pool:
        pool.submit(server.invoke, "echo", {"input": f"wait for {tmp_path / 'go'}"})
        try:
            wait_for(lambda: scrape(server)("roadstead_turns_under_way", endpoint="echo") == 1)
        finally:
            (tmp_path / "go").touch()
    wait_for(lambda: scrape(server)("roadstead_turns_under_way") == 0)
    assert scrape(server)("roadstead_forward_waiting", forward="away") == 1
    assert scrape(server)("roadstead_forward_lag_seconds", forward="away") > 0
    server.http.delete("/api/v1/forwards/away").raise_for_status()


def test_a_named_reader_scrapes_and_can_do_nothing_else(on_sqlite):
    server = on_sqlite
    with server.client(server.user("prometheus")) as reader:
        assert reader.get("/metrics").headers["content-type"].startswith("text/plain; version=0.0.4")
        assert server.invoke("echo", {"input": "hello"}, reader).status_code == 403
    for token, status in ((None, 401), (server.user("curious", echo="CAN_MANAGE"), 403)):
        with server.client(token) as other:
            assert other.get("/metrics").status_code == status


def test_a_server_loads_no_library_for_its_upkeep_until_it_needs_it():
    code = (
        "import sys, roadstead.server.routes.metrics, roadstead.server.routes.retention; print(*sys.modules)"
    )
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"prometheus_client", "alembic"} & set(loaded)
