"""Evaluation against a mock judge that takes 200 ms: `python -m benchmarks.evaluation [ROWS] [TOOL...]`.

Each row is judged for correctness, relevance, safety and one guideline: four calls, and no two alike. Every run
has a process, a cache and an MLflow store of its own. `call` is the time of the one call that evaluates, with
the libraries already imported; `process` adds starting Python and importing them. `waiting` is what the calls
alone would take with as many at once as the mock saw at most.
"""

import asyncio
import json
import os
import resource
import sys
import tempfile
import time
from pathlib import Path

from tests.evaluation.mock_judge import completion, verdict

DELAY, SAME_CONCURRENCY = 0.2, 40
GUIDELINE = "The response is in English."
RUNS = [(tool, limit) for limit in (None, SAME_CONCURRENCY) for tool in ("roadstead", "mlflow")]


def rows(count):
    return [
        {
            "inputs": {"question": f"What does berth {n} cost for a night?"},
            "outputs": f"Berth {n} costs {n % 40 + 12} euros a night, with water and power. " * 5,
            "expectations": {"expected_response": f"{n % 40 + 12} euros"},
        }
        for n in range(count)
    ]


def with_roadstead(url, limit):
    import pandas  # noqa: F401

    import roadstead.evaluation.model_panel  # noqa: F401
    from roadstead import evaluate

    options = {"concurrency": limit} if limit else {}
    metrics = ["correctness", "relevance_to_query", "safety"]
    return lambda data: evaluate(
        data, judge="mock", judge_url=url, metrics=metrics, global_guidelines=[GUIDELINE], **options
    ).tables["eval_results"]


def with_mlflow(url, limit):
    os.environ.update(OPENAI_API_BASE=url, OPENAI_BASE_URL=url, OPENAI_API_KEY="none")
    if limit:
        # Each of its workers runs a row's four scorers at once.
        os.environ.update(
            MLFLOW_GENAI_EVAL_MAX_WORKERS=str(limit // 4),
            MLFLOW_GENAI_EVAL_PREDICT_RATE_LIMIT="0",
            MLFLOW_GENAI_EVAL_SCORER_RATE_LIMIT="0",
        )
    import mlflow
    from mlflow.genai.scorers import Correctness, Guidelines, RelevanceToQuery, Safety

    mlflow.set_experiment("benchmark")
    scorers = [kind(model="openai:/mock") for kind in (Correctness, RelevanceToQuery, Safety)]
    scorers.append(Guidelines(guidelines=GUIDELINE, model="openai:/mock"))
    return lambda data: mlflow.genai.evaluate(data=data, scorers=scorers).result_df


def one_run(tool, url, count, limit):
    evaluate = {"roadstead": with_roadstead, "mlflow": with_mlflow}[tool](url, limit)
    data, started, cpu = rows(count), time.monotonic(), time.process_time()
    # MLflow drops rows from its table when its store is too busy to take them.
    returned = len(evaluate(data))
    megabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    figures = [returned, time.monotonic() - started, time.process_time() - cpu, megabytes]
    Path("figures").write_text(json.dumps(figures))


async def main(count, tools):
    from aiohttp import web

    seen = {"calls": 0, "running": 0, "most": 0}

    async def complete(request):
        await request.read()
        seen.update(calls=seen["calls"] + 1, running=seen["running"] + 1)
        seen["most"] = max(seen["most"], seen["running"])
        await asyncio.sleep(DELAY)
        seen["running"] -= 1
        return web.json_response(completion(verdict("yes")))

    app = web.Application()
    app.router.add_post("/v1/chat/completions", complete)
    await (runner := web.AppRunner(app)).setup()
    await web.TCPSite(runner, "127.0.0.1", 0).start()
    url = f"http://127.0.0.1:{runner.addresses[0][1]}/v1"

    print("tool       concurrency  calls  at once  waiting  call s  process s  CPU s  peak MB   rows")
    for tool, limit in (run for run in RUNS if run[0] in tools):
        seen.update(calls=0, most=0)
        process, (returned, call, cpu, megabytes) = await in_own_process(tool, url, count, limit)
        waiting = seen["calls"] * DELAY / seen["most"]
        print(
            f"{tool:10} {limit or 'default':>11} {seen['calls']:6} {seen['most']:8} {waiting:8.1f} {call:7.1f} "
            f"{process:10.1f} {cpu:6.1f} {megabytes:8.0f} {returned:6}",
            flush=True,
        )
    await runner.cleanup()


async def in_own_process(*arguments):
    with tempfile.TemporaryDirectory() as folder:
        env = {
            **{name: value for name, value in os.environ.items() if not name.startswith("ROADSTEAD_")},
            "PYTHONPATH": str(Path(__file__).parents[1]),
            "ROADSTEAD_HOME": folder,
            "MLFLOW_TRACKING_URI": f"sqlite:///{folder}/mlflow.db",
            "MLFLOW_DISABLE_TELEMETRY": "true",
            "MLFLOW_MODEL_CATALOG_URI": "",
        }
        code, started = f"from benchmarks.evaluation import one_run; one_run{arguments!r}", time.monotonic()
        pipes = {"stdout": asyncio.subprocess.PIPE, "stderr": asyncio.subprocess.STDOUT}
        child = await asyncio.create_subprocess_exec(sys.executable, "-c", code, cwd=folder, env=env, **pipes)
        output, _ = await child.communicate()
        assert child.returncode == 0, output.decode()
        return time.monotonic() - started, json.loads((Path(folder) / "figures").read_text())


if __name__ == "__main__":
    asyncio.run(main(int(sys.argv[1]) if sys.argv[1:] else 1000, sys.argv[2:] or ("roadstead", "mlflow")))
