"""Ids and times."""

import os
import re
import time


def now_ms() -> int:
    return time.time_ns() // 1_000_000


def new_id() -> str:
    """A version 7 UUID. It starts with the time, so an index of them grows at one end."""
    random = os.urandom(10).hex()
    moment = f"{now_ms():012x}"
    return f"{moment[:8]}-{moment[8:]}-7{random[:3]}-{'89ab'[int(random[3], 16) % 4]}{random[4:7]}-{random[7:19]}"


def is_id(text: str) -> bool:
    return re.fullmatch(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}", text) is not None


def trace_id(turn_id: str) -> str:
    return "tr-" + turn_id.replace("-", "")
