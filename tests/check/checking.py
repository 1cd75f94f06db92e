"""Writes agents to a folder and checks them through the command."""

import contextlib
import io
import json
import textwrap

from roadstead.cli.main import build_app

HEADER = """\
import os, time, uuid
import mlflow
from mlflow.pyfunc import ChatAgent, ChatModel, PythonModel, ResponsesAgent
from mlflow.types.agent import ChatAgentChunk, ChatAgentMessage, ChatAgentResponse
from mlflow.types.responses import ResponsesAgentResponse, ResponsesAgentStreamEvent
"""


def write(folder, code, name="agent.py"):
    file = folder / name
    file.parent.mkdir(exist_ok=True)
    file.write_text(HEADER + textwrap.dedent(code))
    return file


def run(*arguments):
    """The exit status and what was printed."""
    status = 0
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        try:
            build_app()(["check", *map(str, arguments)])
        except SystemExit as stop:
            status = stop.code or 0
    return status, printed.getvalue()


def check(*arguments):
    status, printed = run(*arguments, "--json")
    report = json.loads(printed)
    assert report["ok"] == (status == 0)
    return report


def codes(report):
    return sorted(finding["code"] for finding in report["findings"])


def found(report):
    return {(each["file"], each["line"], each["severity"], each["code"]) for each in report["findings"]}


def marked(*files):
    """The findings that the files' `# <- SEVERITY CODE` comments expect."""
    return {
        (str(file), number, *mark.split())
        for file in files
        for number, line in enumerate(file.read_text().splitlines(), 1)
        for mark in line.split("# <-")[1:]
    }
