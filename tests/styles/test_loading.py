"""What a real worker says when it has loaded a source, or cannot."""

import json
import os
import socket
import subprocess
import sys
from pathlib import Path

import pytest

import roadstead
from roadstead.core.frames import HEADER, Kind
from tests.styles.calls import AGENTS

BOOT = Path(roadstead.__file__).parent / "worker" / "boot.py"
GRAPH = "from langgraph.graph import MessagesState, StateGraph\n"
GRAPH += "graph = StateGraph(MessagesState).add_node('n', lambda s: s).set_entry_point('n').compile()\n"


def first_word(source):
    ours, theirs = socket.socketpair()
    command = [sys.executable, BOOT, str(theirs.fileno()), source]
    with subprocess.Popen(command, pass_fds=[theirs.fileno()], start_new_session=True), ours:
        theirs.close()
        with ours.makefile("rb") as reader:
            length, _, kind = HEADER.unpack(reader.read(HEADER.size))
            return kind, json.loads(reader.read(length))


@pytest.mark.parametrize(
    ("code", "words"),
    [
        ("import json\njson.loads('{')", ['mine.py", line 2', "JSONDecodeError"]),
        ("def agent(:", ['mine.py", line 1', "SyntaxError"]),
        ("def one(question): ...\ndef two(question): ...", ["several agents (one, two)", "set_model"]),
        ("\ndef agent(x): ...", ["mine.py, line 2", "`x`", "`messages`"]),
        (GRAPH + "def guarded(messages): return graph.invoke(messages)", ["several agents (graph, guarded)"]),
    ],
)
def test_a_load_error_is_short_and_points_at_the_users_code(tmp_path, code, words):
    (tmp_path / "mine.py").write_text(code)
    kind, message = first_word(tmp_path / "mine.py")
    assert kind == Kind.LOAD_FAILED
    assert all(word in message for word in words), message
    assert len(message.splitlines()) <= 5, message


def test_a_logged_model_gives_its_example_and_its_own_errors(tmp_path):
    save = "import sys, mlflow; mlflow.pyfunc.save_model('model', python_model=sys.argv[1], "
    save += "input_example=[4], pip_requirements=[])"
    subprocess.run([sys.executable, "-c", save, os.fspath(AGENTS / "hinted.py")], cwd=tmp_path, check=True)
    _, ready = first_word(tmp_path / "model")
    assert (ready["style"], ready["example"]) == ("PythonModel", {"inputs": [4]})

    (tmp_path / "model" / "hinted.py").write_text("\nimport a_missing_package")
    _, message = first_word(tmp_path / "model")
    assert 'hinted.py", line 2' in message and "a_missing_package" in message
    assert len(message.splitlines()) <= 4, message
