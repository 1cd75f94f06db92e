import time
from pathlib import Path


def agent(messages):
    question = messages[-1]["content"]
    if question == "fail":
        raise ValueError("aground")
    if question.startswith("wait for "):
        while not Path(question.removeprefix("wait for ")).exists():
            time.sleep(0.02)
    return f"You asked: {question}"
