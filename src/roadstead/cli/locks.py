"""Keeps a second process away from a data folder or a SQLite file."""

import contextlib
import fcntl
import os
from collections.abc import Iterator
from pathlib import Path

from roadstead.core.errors import bad_request


@contextlib.contextmanager
def sole_use(guarded: Path, lock: Path, advice: str) -> Iterator[None]:
    try:
        lock.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        file = os.fdopen(os.open(lock, os.O_CREAT | os.O_WRONLY, 0o600), "w")
    except OSError as error:
        raise bad_request(f"{guarded} cannot be used: {error.strerror}.") from None
    with file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise bad_request(f"Another server is using {guarded}. {advice}") from None
        yield
