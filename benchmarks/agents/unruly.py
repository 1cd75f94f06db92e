"""Notes each of its runs in a ledger, and misbehaves to order. A question is `MARKER ORDER`."""

import os
import time

import mlflow

WORDS = 12
leaked = []


@mlflow.trace
def compose(marker):
    return [f"{marker}.{number} " for number in range(WORDS)]


def agent(question):
    marker, order = question.split()
    with open(os.environ["LEDGER"], "a") as ledger:  # noqa: PTH123
        ledger.write(f"{marker}\n")
    words = compose(marker)
    if order == "hang":
        time.sleep(3600)
    if order == "leak":
        # The worker is past saving, as under a memory limit that is nearly reached.
        for _ in range(64):
            leaked.append(b"x" * 2**22)
            time.sleep(0.01)
        time.sleep(3600)
    if order == "print":
        for _ in range(40_000):
            print("a line that nobody wants to read " * 30)
    while order == "flood":
        yield "x" * 2**16
    for word in words:
        time.sleep(0.02)
        yield word * 4000 if order == "long" else word
