"""Files through which a test and an agent wait for each other."""

import os
import threading
import time
from pathlib import Path

FOLDER = Path(os.environ["GATES"])
_pollers = {}


def mark(name):
    with (FOLDER / name).open("a") as file:
        file.write(".")


def is_open(name):
    return (FOLDER / f"{name}.open").exists()


def wait_at(name):
    mark(f"{name}.reached")
    # One thread polls for all, since a thousand may be waiting.
    with _pollers.setdefault(name, threading.Lock()):
        while not is_open(name):
            time.sleep(0.02)
