import handlers  # noqa: F401
from mlflow.genai.agent_server import AgentServer

server = AgentServer("ResponsesAgent")
app = server.app
