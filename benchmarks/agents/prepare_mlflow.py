"""Make the database and the saved model that MLflow's servers start from, so that neither is timed."""

import sys
from pathlib import Path

import mlflow

folder = Path(sys.argv[1])
mlflow.set_tracking_uri(f"sqlite:///{folder}/mlflow.db")
mlflow.set_experiment("benchmark")
if "--model" in sys.argv:
    source = Path(__file__).with_name("quick.py")
    mlflow.pyfunc.save_model(folder / "model", python_model=str(source), pip_requirements=["mlflow"])
