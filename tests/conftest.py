import os

# Before anything imports MLflow or a client: nothing may phone home or find a real workspace.
os.environ.update(
    MLFLOW_DISABLE_TELEMETRY="true",
    MLFLOW_DISABLE_AGENT_HINT="1",
    MLFLOW_MODEL_CATALOG_URI="",
    OPENAI_AGENTS_DISABLE_TRACING="1",
    DATABRICKS_CONFIG_FILE=os.devnull,
)

pytest_plugins = ["tests.support.postgres"]
