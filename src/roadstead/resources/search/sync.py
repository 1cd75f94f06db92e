"""The client's side of `index add`: reads what changed, uploads what the index lacks, then commits it all."""

import hashlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from roadstead.client import Client, path
from roadstead.core.errors import bad_request
from roadstead.core.jsonio import dumps
from roadstead.resources.search.access import NO_RULE, fences_for, matches
from roadstead.resources.search.chunking import chunks_of
from roadstead.resources.search.files import Found, find_files, read_file
from roadstead.resources.search.messages import MAX_BATCH, MAX_CHUNKS, Chunk, Contents, IndexOptions, Rules

_BATCH_BYTES = 2 * 1024 * 1024
_EMBEDDED_BATCH = 256

# The step's name, how much of it is done, and of how much.
Progress = Callable[[str, int, int], None]


@dataclass
class Report:
    added: list[str] = field(default_factory=list)
    changed: list[str] = field(default_factory=list)
    removed: list[str] = field(default_factory=list)
    unchanged: int = 0
    skipped: list[str] = field(default_factory=list)
    unreadable: dict[str, str] = field(default_factory=dict)
    uploaded_chunks: int = 0
    chunks: int = 0


@dataclass
class Sync:
    client: Client
    name: str
    options: IndexOptions = field(default_factory=IndexOptions)
    rules: Rules = field(default_factory=dict)
    widen: bool = False
    prune: bool = False
    progress: Progress = lambda *_: None

    def run(self, paths: Sequence[Path]) -> Report:
        found, url = find_files(paths), path("indexes", self.name)
        if not found.files and not self.prune:
            raise bad_request("Those paths hold no Markdown, text, HTML, PDF or JSONL file.")
        index = self.client.call("PUT", url, self.options.model_dump())
        before = Contents(**self.client.call("GET", f"{url}/contents"))
        report = Report(skipped=found.skipped, removed=self._removed(found, before))
        sources = {name: before.sources[name] for name in before.sources.keys() - set(report.removed)}
        rules = self._merged_rules(before, [*sources, *found.files])
        chunks = self._read(found, rules, index["text_column"], sources, report)
        for source in (sources.keys() - found.files.keys()) | (sources.keys() & report.unreadable.keys()):
            if fences_for(source, rules) != fences_for(source, before.rules):
                cause = report.unreadable.get(source, "it is not under the paths that you gave")
                raise bad_request(f"Nothing was changed. The new readers cannot be put on {source}: {cause}.")

        keys = list(chunks)
        missing = self.client.call("POST", f"{url}/missing", {"keys": keys})["keys"] if keys else []
        most = _EMBEDDED_BATCH if index["embeddings"] else MAX_BATCH
        for batch in _batches([chunks[key] for key in missing], most):
            self.client.call("POST", f"{url}/chunks", content=b'{"chunks":[%b]}' % b",".join(batch))
            report.uploaded_chunks += len(batch)
            self.progress("Uploading", report.uploaded_chunks, len(missing))
        self.progress("Indexing", 0, 1)
        commit = {"revision": before.revision, "rules": rules, "sources": sources, "keys": keys}
        report.chunks = self.client.call("POST", f"{url}/commit", {**commit, "widen": self.widen})["chunks"]
        self.progress("Indexing", 1, 1)
        return report

    def _removed(self, found: Found, before: Contents) -> list[str]:
        absent = sorted(before.sources.keys() - found.files.keys())
        if self.prune:
            return absent
        removed = [source for source in absent if source.partition("/")[0] in found.roots]
        staying = {source.partition("/")[0] for source in before.sources.keys() & found.files.keys()}
        if emptied := {source.partition("/")[0] for source in removed} - staying:
            raise bad_request(
                f"None of the files that were indexed from {min(emptied)} is there now. If it is the same "
                "folder, --prune makes the index hold only the paths that you give."
            )
        return removed

    def _merged_rules(self, before: Contents, sources: list[str]) -> Rules:
        """The index remembers its rules, so a run that forgets them opens nothing."""
        rules = {key: names for key, names in {**before.rules, **self.rules}.items() if names != [NO_RULE]}
        has_new_files = any(source not in before.sources for source in sources)
        for pattern in rules:
            if any(matches(pattern, source) for source in sources):
                continue
            if pattern not in before.rules:
                example = f" Files have names such as {sources[0]}." if sources else ""
                raise bad_request(f"The pattern {pattern!r} matches no file.{example}")
            if has_new_files and not self.widen and any(matches(pattern, old) for old in before.sources):
                raise bad_request(
                    f"The pattern {pattern!r} no longer matches a file, and there are new files. If they were "
                    f"moved, give them --readers and drop it with --readers '{pattern}=*'. If not, add --widen."
                )
        return rules

    def _read(
        self, found: Found, rules: Rules, text_column: str | None, sources: dict[str, str], report: Report
    ) -> dict[int, Chunk]:
        """The chunks of the files that changed, whose digests go into `sources`."""
        chunks: dict[int, Chunk] = {}
        for done, (source, file) in enumerate(found.files.items(), 1):
            fences = fences_for(source, rules)
            try:
                data = read_file(file)
                digest = hashlib.sha256(dumps([fences, text_column]) + data).hexdigest()
                if digest == sources.get(source):
                    report.unchanged += 1
                else:
                    chunks.update(chunks_of(source, data, fences, text_column))
                    (report.changed if source in sources else report.added).append(source)
                    sources[source] = digest
            except (OSError, ValueError, RecursionError) as error:
                report.unreadable[source] = getattr(error, "strerror", None) or str(error)
            if len(chunks) > MAX_CHUNKS:
                raise bad_request(f"An index holds at most {MAX_CHUNKS:,} chunks.")
            self.progress("Reading", done, len(found.files))
        return chunks


def _batches(chunks: list[Chunk], most: int) -> Iterator[list[bytes]]:
    batch, size = list[bytes](), 0
    for chunk in chunks:
        batch.append(dumps(vars(chunk)))
        size += len(batch[-1])
        if len(batch) == most or size > _BATCH_BYTES:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch
