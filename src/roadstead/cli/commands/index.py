"""`roadstead index`."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from cyclopts import App

from roadstead.cli.output import print_json, print_table, printable
from roadstead.core.errors import bad_request


def register(app: App) -> None:
    index = App(name="index", help="Index documents for agents to search.")
    index.command(add)
    index.command(list_indexes, name="list")
    index.command(query)
    index.command(delete)
    app.command(index)


def add(
    name: str,
    /,
    *paths: Path,
    embeddings: str | None = None,
    readers: list[str] | None = None,
    text_column: str | None = None,
    widen: bool = False,
    prune: bool = False,
    json: bool = False,
) -> None:
    """Index Markdown, text, HTML, PDF and JSONL files. Run it again to send what has changed.

    Args:
        name: The index, which is made if it is new.
        paths: Files and folders.
        embeddings: A model's name, `local` or `local:MODEL`. Without it, search is by words only.
        readers: PATTERN=NAME,NAME limits files to these users and groups, from now on. May be repeated.
        text_column: The field of a JSONL row that holds its text.
        widen: Allow changes that let more people read restricted text.
        prune: Remove from the index whatever is not under these paths.
    """
    from dataclasses import asdict

    from roadstead.client import Client
    from roadstead.resources.search.access import parse_rules
    from roadstead.resources.search.messages import IndexOptions
    from roadstead.resources.search.sync import Sync

    if not paths:
        raise bad_request("Name the files or folders to index.")
    options = IndexOptions(embeddings=embeddings, text_column=text_column)
    with _progress() as progress:
        report = Sync(Client(), name, options, parse_rules(readers or ()), widen, prune, progress).run(paths)
    if json:
        print_json(asdict(report))
    else:
        print(
            f"{name} has {report.chunks:,} chunks. Files: {len(report.added)} added, {len(report.changed)} changed, "
            f"{len(report.removed)} removed, {report.unchanged} unchanged."
        )
        if report.skipped:
            named = ", ".join(report.skipped[:5]) + (", …" if report.skipped[5:] else "")
            print(printable(f"Skipped {len(report.skipped)} links and files of other kinds: {named}"))
    if report.unreadable:
        causes = "".join(f"\n  {source}: {cause}" for source, cause in report.unreadable.items())
        raise bad_request(
            f"These files could not be read, so the index has them as before, or not at all:{causes}"
        )


def list_indexes(*, json: bool = False) -> None:
    """List the indexes that you may see."""
    from roadstead.client import Client, path

    found = Client().call("GET", path("indexes"))["indexes"]
    columns = ("name", "files", "chunks", "embeddings")
    print_json(found) if json else print_table(columns, ([index[c] for c in columns] for index in found))


def query(
    name: str,
    text: str,
    /,
    *,
    filters: str = "{}",
    results: int = 5,
    type: str = "hybrid",
    json: bool = False,
) -> None:
    """Search an index.

    Args:
        name: The index.
        text: What to search for.
        filters: JSON, such as '{"year >=": 2024, "team": ["sales", "support"]}'.
        results: How many at most.
        type: hybrid, ann or full_text.
    """
    from json import loads

    from roadstead.client import Client, path

    try:
        body = {
            "query_text": text,
            "filters": loads(filters),
            "num_results": results,
            "query_type": type.upper(),
        }
    except ValueError as error:
        raise bad_request(f"--filters is not JSON: {error}") from None
    reply = Client().call("POST", path("indexes", name, "query"), body)
    found = [dict(zip(reply["columns"], row, strict=True)) for row in reply["rows"]]
    if json:
        print_json(found)
    else:
        rows = ((f"{row['score']:.3f}", row["doc_uri"], row["text"]) for row in found)
        print_table(("score", "document", "text"), rows, widest=100)


def delete(name: str, /) -> None:
    """Delete an index, with its chunks, rules and grants."""
    from roadstead.client import Client, path

    Client().call("DELETE", path("indexes", name))
    print(f"{name} is deleted.")


@contextmanager
def _progress() -> Iterator[Callable[[str, int, int], None]]:
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress

    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    with Progress(*columns, console=Console(stderr=True), disable=not sys.stderr.isatty()) as bars:
        tenths: dict[str, int] = {}

        def show(step: str, done: int, total: int) -> None:
            task = next((task.id for task in bars.tasks if task.description == step), None)
            bars.update(bars.add_task(step) if task is None else task, completed=done, total=total)
            # A log gets a line for each tenth of a long step.
            if bars.disable and total >= 1000 and tenths.get(step, 0) < done * 10 // total:
                tenths[step] = done * 10 // total
                print(f"{step} {done:,} of {total:,}", file=sys.stderr)

        yield show
