"""Each figure beside its peers and its target."""

from dataclasses import dataclass

from rich import box
from rich.console import Console
from rich.table import Table

SERVERS = {"roadstead": "Roadstead", "agent-server": "AgentServer", "models-serve": "models serve"}


@dataclass(frozen=True)
class Line:
    label: str
    measure: str
    figure: str
    # A target is either so many times better than AgentServer, or a limit.
    times: float | None = None
    limit: float | None = None

    @property
    def more_is_better(self) -> bool:
        return self.figure == "turns_per_s"


LINES = [
    Line("Recorded, one reply: CPU ms", "reply", "cpu_ms", times=14),
    Line("Recorded, one reply: turns/s", "reply", "turns_per_s", times=20),
    Line("Recorded, stream: CPU ms", "stream", "cpu_ms", times=9),
    Line("Recorded, stream: turns/s", "stream", "turns_per_s", times=12),
    Line("Tracing off, one reply: CPU ms", "untraced-reply", "cpu_ms", times=1),
    Line("Tracing off, one reply: turns/s", "untraced-reply", "turns_per_s"),
    Line("Tracing off, stream: CPU ms", "untraced-stream", "cpu_ms", times=2),
    Line("Tracing off, stream: turns/s", "untraced-stream", "turns_per_s"),
    Line("First token, idle, median: ms", "first-token", "ms"),
    Line("Added to the first token: ms", "first-token", "added_ms", limit=2),
    Line("1,000 waiting sync agents: s", "waiting", "seconds", limit=4),
    Line("5,000 async streams: open at once", "lingering", "open_at_once"),
    Line("5,000 async streams: failed", "lingering", "failed", limit=0),
    Line("Server process at rest: MiB", "memory", "rest_mib", limit=120),
    Line("After 100,000 turns: MiB", "memory", "late_mib"),
    Line("Growth after the first 10,000: %", "memory", "growth_percent", limit=5),
    Line("roadstead --help: s", "startup", "help_seconds", limit=0.3),
    Line("Start to first answer: s", "startup", "seconds", times=1),
    Line("The first request alone: ms", "startup", "first_request_ms", times=2),
    Line("Deploy to first answer, cold: s", "deploy", "cold_seconds"),
    Line("Deploy to first answer, warm: s", "deploy", "warm_seconds"),
    Line("First answer from zero workers: s", "deploy", "waking_seconds"),
]


def compare(line: Line, results: list[dict]) -> dict | None:
    """Each peer is shown at whichever worker count did best on this very figure."""
    best = {}
    for server in SERVERS:
        found = [
            {"value": result["figures"][line.figure], "workers": result["workers"]}
            for result in results
            if (result["server"], result["measure"]) == (server, line.measure)
            and line.figure in result["figures"]
        ]
        if found:
            best[server] = (max if line.more_is_better else min)(found, key=lambda entry: entry["value"])
    if not best:
        return None

    ours, peer = (best.get(server, {}).get("value") for server in ("roadstead", "agent-server"))
    ratio = None if not (ours and peer) else ours / peer if line.more_is_better else peer / ours
    target, met = "", None
    if line.times:
        target, met = f"{line.times:g}×", None if ratio is None else ratio >= line.times
    elif line.limit is not None:
        target, met = f"≤ {line.limit:g}", None if ours is None else ours <= line.limit
    return {"label": line.label, "best": best, "ratio": ratio, "target": target, "met": met}


def comparisons(results: list[dict]) -> list[dict]:
    return [row for line in LINES if (row := compare(line, results))]


def cell(entry: dict | None) -> str:
    if entry is None:
        return ""
    value = f"{entry['value']:,.0f}" if entry["value"] >= 100 else f"{entry['value']:.2f}"
    return f"{value} ({entry['workers']}w)" if entry["workers"] else value


def show(report: dict) -> None:
    figures = Table("Measure", *SERVERS.values(), "Better by", "Target", "", box=box.MARKDOWN)
    for row in report["comparisons"]:
        figures.add_row(
            row["label"],
            *(cell(row["best"].get(server)) for server in SERVERS),
            f"{row['ratio']:.2f}×" if row["ratio"] else "",
            row["target"],
            {True: "met", False: "MISSED", None: ""}[row["met"]],
        )
    counts = Table("Server", "Workers", "Measure", "Sent", "Replies", "Recorded", "", box=box.MARKDOWN)
    for result in (result for result in report["results"] if result["sent"]):
        counts.add_row(
            SERVERS[result["server"]],
            str(result["workers"] or "default"),
            result["measure"],
            str(result["sent"]),
            ", ".join(f"{count} × {outcome}" for outcome, count in result["outcomes"].items()),
            "stores nothing" if result["recorded"] is None else str(result["recorded"]),
            "" if result["faultless"] else "FAULT",
        )
    console = Console(width=130, highlight=False)
    console.print(", ".join(f"{name}: {value}" for name, value in report["setting"].items()))
    console.print(counts, figures, "Ratios are against AgentServer. (2w): that peer did best with 2 workers.")
    if report["setting"]["scale"] != 1:
        console.print("The counts were scaled, so these figures do not show whether a target is met.")
