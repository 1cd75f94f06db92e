"""The main figures as a picture."""

from pathlib import Path

from benchmarks.report import SERVERS

DRAWN = (
    "Recorded, one reply: turns/s",
    "Recorded, stream: turns/s",
    "Tracing off, one reply: turns/s",
    "Tracing off, stream: turns/s",
)
COLOURS = {"roadstead": "#0f62a0", "agent-server": "#9aa5b1", "models-serve": "#cbd2d9"}


def draw(comparisons: list[dict], path: Path) -> None:
    from matplotlib.figure import Figure

    rows = [row for row in comparisons if row["label"] in DRAWN]
    figure = Figure(figsize=(8, 1.15 * len(rows)), layout="constrained")
    for axes, row in zip(figure.subplots(len(rows), squeeze=False).flat, rows, strict=True):
        best = row["best"]
        values = [entry["value"] for entry in best.values()]
        bars = axes.barh([SERVERS[name] for name in best], values, color=[COLOURS[name] for name in best])
        axes.bar_label(bars, fmt="{:,.0f}", padding=4)
        axes.set_title(
            row["label"].replace(": turns/s", ", in turns a second"), loc="left", fontweight="bold", size=10
        )
        axes.set(xticks=[], xlim=(0, 1.1 * max(values)), ylim=(len(best) - 0.5, -0.5), frame_on=False)
        axes.tick_params(length=0)
    figure.savefig(path, dpi=120)
