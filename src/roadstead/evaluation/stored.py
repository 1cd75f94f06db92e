"""A client's side of the datasets and runs that a server keeps."""

import dataclasses
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import msgspec

from roadstead.client import Client, path
from roadstead.core.errors import bad_request, not_found
from roadstead.core.items import Json
from roadstead.core.jsonio import dumps
from roadstead.evaluation.cases import Case
from roadstead.evaluation.results import Row, row_from_json

# Well within what the server takes in one call.
_BATCH_BYTES = 4 * 2**20
_BATCH_ROWS = 200
_LARGEST_ROW_BYTES = 24 * 2**20


@dataclass(frozen=True, slots=True)
class Dataset:
    endpoint: str
    name: str

    def cases(self, client: Client) -> list[Case]:
        rows = _pages(client, path("endpoints", self.endpoint, "datasets", self.name, "rows"))
        return [msgspec.convert(row["case"], Case) for row in rows]


def find_dataset(client: Client, given: str, endpoint: str | None) -> Dataset:
    """`given` is NAME or ENDPOINT/NAME. A NAME is looked for first on `endpoint`, then on the others."""
    known = [Dataset(one["endpoint"], one["name"]) for one in client.call("GET", path("datasets"))]
    found = [one for one in known if given in (one.name, f"{one.endpoint}/{one.name}")]
    found = [one for one in found if one.endpoint == endpoint] or found
    names = ", ".join(f"{one.endpoint}/{one.name}" for one in (found or known)[:20]) or "none"
    if not found:
        raise not_found(
            f"{given:.200} is neither a file nor a dataset. The datasets that you manage: {names}."
        )
    if len(found) > 1:
        raise bad_request(f"Several datasets are named {given}. Write one of: {names}.")
    return found[0]


def store_run(client: Client, endpoint: str, rows: Sequence[Row], *, source: str, judge: str) -> Json:
    route = path("endpoints", endpoint, "evaluations")
    versions = {row.evidence.version for row in rows} - {None}
    version = versions.pop() if len(versions) == 1 else None
    heading = {"source": source[:300], "judge": judge[:300], "version": version, "total": len(rows)}
    run: Json = client.call("POST", f"{route}/uploads", heading)
    for batch in _batches(rows):
        run = client.call("POST", f"{route}/{run['number']}/results", content=dumps({"results": batch}))
    return run


def run_rows(client: Client, endpoint: str, number: int) -> list[Row]:
    results = _pages(client, path("endpoints", endpoint, "evaluations", str(number), "results"))
    return [row_from_json(result["row"]) for result in results]


def run_page(server: str, endpoint: str, number: int) -> str:
    return f"{server}/app/evaluation/{endpoint}/runs/{number}"


def _pages(client: Client, route: str) -> Iterator[Json]:
    after = 0
    while rows := client.call("GET", route, params={"after": after}):
        yield from rows
        after = rows[-1]["place"]


def _batches(rows: Sequence[Row]) -> Iterator[list[Json]]:
    batch, size = [], 0
    for place, row in enumerate(rows, start=1):
        if len(encoded := dumps(row)) > _LARGEST_ROW_BYTES:
            encoded = dumps(dataclasses.replace(row, evidence=dataclasses.replace(row.evidence, trace=None)))
        batch.append({"place": place, "row": msgspec.Raw(encoded)})
        if (size := size + len(encoded)) >= _BATCH_BYTES or len(batch) == _BATCH_ROWS or place == len(rows):
            yield batch
            batch, size = [], 0
