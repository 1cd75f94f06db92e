"""Index build and query, through a real server: `python -m benchmarks.search [CHUNKS]`.

The chunks are 120 words each, drawn by Zipf's law from 30,000, and a tenth are restricted. A stand-in model gives
384 numbers for each text at almost no cost, so the figures are Roadstead's own. Queries go one at a time.
CPU time is that of the command, the server and its search engine together.
"""

import json
import os
import statistics
import sys
import tempfile
import threading
import time
import zlib
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import numpy as np
import psutil

from roadstead.core.jsonio import dumps
from tests.support.server import Server

VOCABULARY, WORDS, DIMENSIONS, TOPICS, FILES, QUERIES = 30_000, 120, 384, 1000, 100, 100
CENTRES = np.random.default_rng(0).normal(size=(TOPICS, DIMENSIONS))


def vector(text):
    """Near one of a thousand topics, as real embeddings cluster."""
    seed = zlib.crc32(text.encode())
    point = CENTRES[seed % TOPICS] + np.random.default_rng(seed).normal(size=DIMENSIONS)
    return (point / np.linalg.norm(point)).round(6)


class StandIn(BaseHTTPRequestHandler):
    def do_POST(self):
        texts = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["input"]
        data = [{"index": n, "embedding": vector(text).tolist()} for n, text in enumerate(texts)]
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(dumps({"object": "list", "data": data}))

    def log_message(self, *arguments):
        pass


def sentences(count, length, seed):
    odds = 1 / np.arange(50, VOCABULARY + 50)
    drawn = np.random.default_rng(seed).choice(VOCABULARY, (count, length), p=odds / odds.sum())
    return [" ".join(f"w{word}" for word in row) for row in drawn.tolist()]


def write_corpus(folder, texts):
    folder.mkdir(exist_ok=True)
    for part in range(FILES):
        with (folder / f"{part}.jsonl").open("w") as file:
            for n in range(part, len(texts), FILES):
                readers = {"readers": ["board"]} if n % 10 == 0 else {}
                print(json.dumps({"id": n, "text": texts[n], "shelf": n % 101, **readers}), file=file)


def cpu_seconds(server):
    process, ended = psutil.Process(server.process.pid), os.times()
    running = sum(sum(each.cpu_times()[:2]) for each in (process, *process.children()))
    return running + ended.children_user + ended.children_system


def timed_sync(server, label, *arguments):
    start, cpu = time.perf_counter(), cpu_seconds(server)
    server.cli("index", "add", *arguments)
    print(f"{label}: {time.perf_counter() - start:.1f} s, CPU {cpu_seconds(server) - cpu:.1f} s", flush=True)


def timed_queries(server, http, name, label, **fields):
    times, answers, cpu = [], [], cpu_seconds(server)
    for text in sentences(QUERIES, 6, seed=2):
        start = time.perf_counter()
        reply = http.post(
            f"/api/v1/indexes/{name}/query", json={"query_text": text, "num_results": 10, **fields}
        )
        times.append((time.perf_counter() - start) * 1000)
        answers.append((text, [int(row[0]) for row in reply.raise_for_status().json()["rows"]]))
    p95 = statistics.quantiles(times, n=20)[-1]
    cpu_ms = (cpu_seconds(server) - cpu) * 1000 / QUERIES
    print(
        f"{label}: median {statistics.median(times):.1f} ms, p95 {p95:.1f} ms, CPU {cpu_ms:.1f} ms",
        flush=True,
    )
    return answers


def recall(texts, answers):
    """The share of the ten truly nearest open chunks that were found."""
    ids = np.array([n for n in range(len(texts)) if n % 10])
    vectors = np.array([vector(texts[n]) for n in ids], dtype=np.float32)
    nearest = (ids[np.argsort(vectors @ vector(text).astype(np.float32))[-10:]] for text, _ in answers)
    return statistics.mean(
        len({*true} & {*got}) / 10 for true, (_, got) in zip(nearest, answers, strict=True)
    )


def measure(server, corpus, count):
    texts = sentences(count, WORDS, seed=1)
    write_corpus(corpus, texts)
    timed_sync(server, "Build, full text", "words", corpus)
    timed_sync(server, "Build, with vectors", "vectors", corpus, "--embeddings", "stand-in")
    timed_sync(server, "Sync, nothing changed", "vectors", corpus)
    texts[1] += " edited"
    write_corpus(corpus, texts)
    timed_sync(server, "Sync, one row changed", "vectors", corpus)

    http = server.client(server.user("analyst"))
    for name in ("words", "vectors"):
        server.cli("grant", f"index:{name}", "analyst", "CAN_QUERY")
    timed_queries(server, server.http, "words", "Full text, as a manager")
    timed_queries(server, http, "words", "Full text")
    answers = timed_queries(server, http, "vectors", "Vector", query_type="ANN")
    timed_queries(server, http, "vectors", "Hybrid")
    timed_queries(server, http, "vectors", "Hybrid, filtered to 1%", filters={"shelf": 7})
    print(f"Vector recall at 10: {recall(texts, answers):.3f}")
    process = psutil.Process(server.process.pid)
    for label, each in (("Server", process), *(("Engine", child) for child in process.children())):
        print(f"{label} memory: {each.memory_info().rss >> 20} MiB")


def main(count=100_000):
    with (
        tempfile.TemporaryDirectory() as folder,
        ThreadingHTTPServer(("127.0.0.1", 0), StandIn) as model,
        Server(folder) as server,
    ):
        threading.Thread(target=model.serve_forever, daemon=True).start()
        server.cli("model", "add", "stand-in", "--url", f"http://127.0.0.1:{model.server_port}/v1")
        measure(server, Path(folder) / "corpus", count)
        print(f"{count:,} chunks, {os.cpu_count()} cores, load average {os.getloadavg()[1]:.1f}")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
