import importlib
import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from pydantic_settings import BaseSettings

import roadstead
from tests.support.server import wait_for

LOGGING = """
import logging
from roadstead.store.audit import current_request_id
from roadstead.upkeep.logs import configure_logs
configure_logs()
current_request_id.set("the-request")
logging.getLogger("httpx").info("a library chatters")
logging.getLogger("roadstead.access").info("an access line")
try:
    raise OSError("https://ann:SECRET@host/path?key=SECRET, http://host/review/a#SECRET, rst_" + "SECRET" * 7)
except OSError as error:
    logging.getLogger("roadstead.any").exception("It failed: %r", error)
"""


def logged(**settings):
    env = {name: value for name, value in os.environ.items() if not name.startswith("ROADSTEAD_")} | settings
    return subprocess.run([sys.executable, "-c", LOGGING], env=env, capture_output=True, text=True).stderr


def access_line(server, reply):
    lines = lambda: [line for line in server.output.splitlines() if reply.headers["x-request-id"] in line]  # noqa: E731
    return json.loads(wait_for(lines)[-1])


def test_each_request_has_a_line_with_its_id(on_sqlite):
    line = access_line(on_sqlite, reply := on_sqlite.invoke("echo", {"input": "fail"}))
    assert (
        line.items()
        >= {
            "level": "INFO",
            "request_id": reply.headers["x-request-id"],
            "method": "POST",
            "path": "/serving-endpoints/echo/invocations",
            "status": 424,
            "user": "admin",
        }.items()
    )


@pytest.mark.parametrize(
    ("path", "shown"),
    [
        ("/api/v1/endpoints/echo?token=HUSH", "/api/v1/endpoints/echo"),
        ("/api/v1/oidc/callback?code=HUSH&state=HUSH", "/api/v1/oidc/callback"),
        ("/review/echo%23HUSH", "/review/*"),
        ("/nowhere/HUSH", "/nowhere/*"),
        ("/two%0Alines", "/two%0Alines"),
    ],
)
def test_no_query_or_link_is_logged(on_sqlite, path, shown):
    assert access_line(on_sqlite, on_sqlite.http.get(path))["path"] == shown
    assert "HUSH" not in on_sqlite.output
    assert on_sqlite.token not in on_sqlite.output


def test_the_default_is_text_without_access_lines():
    text = logged()
    assert " ERROR [the-request] It failed: OSError('https://[redacted]@host/path?[redacted]" in text
    assert ("Traceback" in text, "SECRET" in text, "access line" in text) == (True, False, False)


def test_json_has_one_line_for_each_entry_and_libraries_stay_quiet():
    text = logged(ROADSTEAD_LOG_FORMAT="json", ROADSTEAD_LOG_LEVEL="DEBUG")
    access, failure = map(json.loads, text.splitlines())
    assert (access["message"], failure["request_id"]) == ("an access line", "the-request")
    assert ("Traceback" in failure["exception"], "SECRET" in text) == (True, False)


def test_a_wrong_setting_is_named():
    assert "ROADSTEAD_LOG_FORMAT: Input should be 'text' or 'json'" in logged(ROADSTEAD_LOG_FORMAT="xml")


def test_the_page_on_operations_has_every_setting_or_its_family():
    source = Path(roadstead.__file__).parent
    for file in source.rglob("*.py"):
        if "(BaseSettings)" in file.read_text():
            importlib.import_module(".".join(file.relative_to(source.parent).with_suffix("").parts))
    page = (Path(__file__).parents[2] / "docs" / "operations.md").read_text()
    families = tuple(re.findall(r"`(ROADSTEAD_\w+_)\*`", page))
    names = [
        (kind.model_config["env_prefix"] + field).upper()
        for kind in BaseSettings.__subclasses__()
        if kind.__module__.startswith("roadstead.")
        for field in kind.model_fields
    ]
    assert "ROADSTEAD_LOG_LEVEL" in names
    assert [name for name in names if f"`{name}`" not in page and not name.startswith(families)] == []
