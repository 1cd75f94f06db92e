"""Reads a service's credentials from the shell's variables, so that they never stand on a command line."""

import os

from roadstead.core.errors import bad_request
from roadstead.core.items import Json


def address(url: str, key_env: str | None, header: list[str] | None) -> Json:
    key = None if key_env is None else secret(key_env, "--key-env")
    return {"url": url, "key": key, "headers": dict(map(_header, header or ()))}


def secret(variable: str, option: str) -> str:
    # What was typed may be the secret itself, so it is not repeated.
    if not os.environ.get(variable):
        raise bad_request(f"{option} needs the name of a variable that is set in this shell, not its value.")
    return os.environ[variable]


def _header(assignment: str) -> tuple[str, str]:
    name, is_given, variable = assignment.partition("=")
    if not is_given:
        raise bad_request("--header takes NAME=VAR, where VAR is the variable that holds the value.")
    return name, secret(variable, f"--header {name:.80}")
