"""Print the workload's own time to its first token, in ms: with no server and no tracing, after the same pause."""

import statistics
import sys
import time

import mlflow
from mlflow.types.responses import ResponsesAgentRequest
from quick import events

mlflow.tracing.disable()
request, times = ResponsesAgentRequest(input=[{"role": "user", "content": "What does a berth cost?"}]), []
for _ in range(int(sys.argv[1])):
    time.sleep(float(sys.argv[2]))
    started, stream = time.perf_counter(), events(request)
    next(stream)
    times.append(time.perf_counter() - started)
    list(stream)
print(1000 * statistics.median(times))
