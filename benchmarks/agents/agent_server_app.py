"""The workload on MLflow's AgentServer.

AgentServer opens the root span itself. Going through the ResponsesAgent class would charge it for a fourth.
"""

import os

import mlflow
import quick
from mlflow.genai.agent_server import AgentServer, invoke, stream

if os.environ["ENABLE_MLFLOW_TRACING"] == "false":
    mlflow.tracing.disable()

invoke()(quick.reply)
stream()(quick.events)
app = AgentServer("ResponsesAgent").app
