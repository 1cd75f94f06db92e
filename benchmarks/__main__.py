"""Run one workload on Roadstead, MLflow's AgentServer and `mlflow models serve`, and compare them.

The exit status is 1 if Roadstead failed a request or lost a turn. A missed target is only reported.
"""

import argparse
import json
import os
import platform
import resource
import sys
import tempfile
from functools import partial
from importlib.metadata import version
from pathlib import Path

from benchmarks import chart, measures, report
from benchmarks.servers import AgentServer, ModelsServe, Roadstead, RoadsteadForDeploys, prepare_mlflow

reply, stream = partial(measures.throughput, stream=False), partial(measures.throughput, stream=True)
MEASURES = {
    "startup": measures.startup,
    "first-token": measures.first_token,
    "reply": reply,
    "stream": stream,
    "memory": measures.memory,
    "untraced-reply": reply,
    "untraced-stream": stream,
    "waiting": measures.waiting,
    "lingering": measures.lingering,
    "deploy": measures.deploying,
}


def plan(prepared: Path, peer_workers: list[int]):
    """Each start of a server, with the measures taken on it.

    `mlflow models serve` cannot stream. AgentServer runs a sync agent on its event loop, so waiting
    agents would take it minutes.
    """
    traced, untraced = ["startup", "first-token", "reply", "stream"], ["untraced-reply", "untraced-stream"]
    yield Roadstead(), [*traced, "memory"]
    yield Roadstead(tracing=False), untraced
    yield Roadstead(agent="waiting"), ["waiting"]
    yield Roadstead(agent="lingering"), ["lingering"]
    yield RoadsteadForDeploys(), ["deploy"]
    for workers in peer_workers:
        yield AgentServer(prepared, workers=workers), traced
        yield AgentServer(prepared, workers=workers, tracing=False), untraced
        yield ModelsServe(prepared, workers=workers), ["startup", "reply"]


def some_of(names):
    def parse(text):
        if unknown := set(text.split(",")) - set(names):
            raise argparse.ArgumentTypeError(f"{', '.join(unknown)}: choose from {', '.join(names)}")
        return text.split(",")

    return {"type": parse, "default": list(names), "metavar": "A,B", "help": f"some of: {', '.join(names)}"}


def counts(text):
    return [int(count) for count in text.split(",")]


def parse_arguments():
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("--only", **some_of(MEASURES))
    parser.add_argument("--servers", **some_of(report.SERVERS))
    parser.add_argument(
        "--peer-workers",
        type=counts,
        default=sorted({1, os.cpu_count()}),
        metavar="1,2",
        help="worker counts to try on MLflow's servers (default: one, and one a core)",
    )
    parser.add_argument("--scale", type=float, default=1, help="multiply every count; 0.05 is a quick try")
    parser.add_argument("--json", action="store_true", help="print JSON instead of tables")
    parser.add_argument("--chart", type=Path, metavar="FILE.png", help="also draw the main figures")
    return parser.parse_args()


def take(server, name: str, scale: float) -> dict:
    server.await_quiet()
    run = measures.Run(server, scale)
    figures = MEASURES[name](run)
    progress = ", ".join(f"{figure} {value:.2f}" for figure, value in figures.items())
    print(f"{server.name} ({server.workers or 'default'} workers), {name}: {progress}", file=sys.stderr)
    about = {"server": server.name, "workers": server.workers, "measure": name}
    return about | {"figures": figures, **vars(run.tally), "faultless": run.tally.faultless}


def main() -> int:
    options, results = parse_arguments(), []
    resource.setrlimit(
        resource.RLIMIT_NOFILE, (min(16384, hard := resource.getrlimit(resource.RLIMIT_NOFILE)[1]), hard)
    )
    with tempfile.TemporaryDirectory(prefix="roadstead-bench-") as prepared:
        if options.servers != [Roadstead.name]:
            prepare_mlflow(Path(prepared), with_model=ModelsServe.name in options.servers)
        for server, names in plan(Path(prepared), options.peer_workers):
            wanted = [name for name in names if name in options.only]
            if wanted and server.name in options.servers:
                with server.running():
                    results += [take(server, name, options.scale) for name in wanted]

    setting = {
        "machine": f"{platform.system()} {platform.machine()}",
        "cores": os.cpu_count(),
        "python": platform.python_version(),
        "mlflow": version("mlflow-skinny"),
        "scale": options.scale,
    }
    whole = {"setting": setting, "results": results, "comparisons": report.comparisons(results)}
    if options.json:
        print(json.dumps(whole, indent=2))
    else:
        report.show(whole)
    if options.chart:
        chart.draw(whole["comparisons"], options.chart)
    return int(any(result["server"] == Roadstead.name and not result["faultless"] for result in results))


if __name__ == "__main__":
    sys.exit(main())
