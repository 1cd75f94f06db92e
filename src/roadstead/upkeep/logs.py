"""The server's own log: text or JSON on standard error, each line with its request's id and without secrets."""

import json
import logging
import re
from datetime import UTC, datetime

from roadstead.core.secrecy import HIDDEN
from roadstead.store.audit import current_request_id
from roadstead.upkeep.settings import load_settings

# A library's error may quote an address or a header. Each pattern keeps its first group.
_SECRETS = [
    re.compile(r"(://)[^\s/?#'\"]*(?=@)"),
    re.compile(r"(://[^\s?#'\"]{0,2000}[?#])[^\s'\"]+"),
    re.compile(r"\b(rs[a-z]?_)[\w-]{32,}"),
    re.compile(r"\b((?:Bearer|Basic) )[\w.~+/=-]{16,}"),
]


def configure_logs() -> None:
    settings = load_settings()
    handler = logging.StreamHandler()
    handler.setFormatter(_JsonLines() if settings.log_format == "json" else _TextLines())
    level = logging.getLevelNamesMapping()[settings.log_level]
    # Below WARNING, libraries log whole addresses, statements and bodies.
    logging.basicConfig(level=max(level, logging.WARNING), handlers=[handler])
    logging.getLogger("roadstead").setLevel(level)
    logging.captureWarnings(True)


class _JsonLines(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return json.dumps(self.entry(record))

    def entry(self, record: logging.LogRecord) -> dict[str, object]:
        entry = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname,
            "logger": record.name,
            "message": record.getMessage(),
            "request_id": current_request_id.get(),
            **getattr(record, "fields", {}),
            "exception": self.formatException(record.exc_info) if record.exc_info else None,
        }
        return {
            key: _without_secrets(value) if isinstance(value, str) else value
            for key, value in entry.items()
            if value is not None
        }


class _TextLines(_JsonLines):
    def format(self, record: logging.LogRecord) -> str:
        entry = self.entry(record)
        request = f" [{entry['request_id']}]" if "request_id" in entry else ""
        exception = f"\n{entry['exception']}" if "exception" in entry else ""
        return f"{entry['time']} {entry['level']}{request} {entry['message']}{exception}"


def _without_secrets(text: str) -> str:
    for pattern in _SECRETS:
        text = pattern.sub(rf"\1{HIDDEN}", text)
    return text
