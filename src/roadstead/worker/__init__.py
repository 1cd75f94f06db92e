"""The process that runs an agent. It needs only the standard library and MLflow."""
