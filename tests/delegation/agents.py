"""Agents that report what they can reach, and as whom."""

PROBE = """
import os, pathlib, time, urllib.request, json
from concurrent.futures import ThreadPoolExecutor
import mlflow, openai
from databricks.sdk import WorkspaceClient
from databricks.sdk.credentials_provider import ModelServingUserCredentials
from mlflow.deployments import get_deploy_client
from roadstead import caller

pool = ThreadPoolExecutor(4)
own = WorkspaceClient()
as_caller = WorkspaceClient(credentials_strategy=ModelServingUserCredentials())
early = openai.OpenAI(base_url=caller.host() + "/serving-endpoints", api_key=os.environ["DATABRICKS_TOKEN"])

def me(token):
    request = urllib.request.Request(caller.host() + "/api/2.0/preview/scim/v2/Me")
    request.add_header("Authorization", "Bearer " + token)
    return json.load(urllib.request.urlopen(request))["userName"]

def hook():
    from mlflowserving.scoring_server.agent_utils import fetch_obo_token
    return me(fetch_obo_token())

def call_as_caller(name):
    client = WorkspaceClient(credentials_strategy=caller.credentials())
    return client.api_client.do("POST", f"/serving-endpoints/{name}/invocations", body={"input": "?"})["id"]

def spill(file):
    tokens = [os.environ["DATABRICKS_TOKEN"], caller.token(), os.environ["VENDOR_API_KEY"]]
    pathlib.Path(file).write_text(json.dumps(tokens))
    print(tokens)
    with mlflow.start_span("careless") as span:
        span.set_inputs(tokens)
    return " ".join(tokens)

def when(file):
    pathlib.Path(file + ".waiting").touch()
    while not pathlib.Path(file).exists():
        time.sleep(0.01)

@mlflow.trace
def delegate(name):
    return early.responses.create(model=name, input="?").id

STEPS = {
    "own": lambda _: own.current_user.me().user_name,
    "sync": lambda _: me(caller.token()),
    "pool": lambda _: pool.submit(lambda: me(caller.token())).result(),
    "sdk": lambda _: as_caller.current_user.me().user_name,
    "hook": lambda _: hook(),
    "openai": delegate,
    "sdk_openai": lambda name: own.serving_endpoints.get_open_ai_client().responses.create(model=name, input="?").id,
    "mlflow": lambda name: get_deploy_client("databricks").predict(endpoint=name, inputs={"input": "?"})["id"],
    "as_caller": call_as_caller,
    "genie": lambda _: own.genie.get_space("space"),
    "spill": spill,
    "token": lambda file: pathlib.Path(file).write_text(os.environ["DATABRICKS_TOKEN"]) and "",
    "when": when,
    "serving": lambda _: os.environ["DATABRICKS_SERVING_ENDPOINT"],
}

class Probe(mlflow.pyfunc.ResponsesAgent):
    def predict(self, request):
        results = {}
        for step, argument in request.custom_inputs.items():
            try:
                results[step] = STEPS[step](argument)
            except Exception as error:
                results[step] = f"failed: {error}"
        return {"output": [], "custom_outputs": results}

mlflow.models.set_model(Probe())
"""

ASYNC = """
import asyncio, httpx
from mlflow.genai.agent_server import get_request_headers, invoke
from roadstead import caller

client = httpx.AsyncClient(base_url=caller.host(), timeout=60)

@invoke()
async def answer(request):
    await asyncio.sleep(0.01)
    results = {}
    for way, token in {"async": caller.token(), "header": get_request_headers()["x-forwarded-access-token"]}.items():
        reply = await client.get("/api/2.0/preview/scim/v2/Me", headers={"Authorization": "Bearer " + token})
        results[way] = reply.json()["userName"]
    return {"output": [], "custom_outputs": results}
"""

HELPER = """
import mlflow

@mlflow.trace
def think(prompt):
    return "helped"

def agent(question: str):
    return think("the helper's own prompt")
"""
