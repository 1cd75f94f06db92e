"""Every way a call can fail: a stable code, a status, and words that are safe to show to the caller."""

from enum import Enum


class Code(Enum):
    """The names follow Databricks' where it has one, because its SDK picks an exception class by them."""

    BAD_REQUEST = 400
    UNAUTHENTICATED = 401
    PERMISSION_DENIED = 403
    RESOURCE_DOES_NOT_EXIST = 404
    RESOURCE_ALREADY_EXISTS = 409
    REQUEST_TOO_LARGE = 413
    AGENT_FAILED = 424
    REQUEST_LIMIT_EXCEEDED = 429
    CANCELLED = 499
    INTERNAL_ERROR = 500
    TEMPORARILY_UNAVAILABLE = 503
    DEADLINE_EXCEEDED = 504
    NOT_STORED = 507


class RoadsteadError(Exception):
    """`message` goes to any caller; `detail` only to the row and to those who manage the endpoint."""

    def __init__(
        self,
        code: Code,
        message: str,
        *,
        detail: str | None = None,
        param: str | None = None,
        retry_seconds: int | None = None,
    ):
        super().__init__(message)
        self.code = code
        self.message = message
        self.detail = detail
        self.param = param
        self.retry_seconds = retry_seconds

    @property
    def status(self) -> int:
        return self.code.value


def bad_request(message: str, param: str | None = None) -> RoadsteadError:
    return RoadsteadError(Code.BAD_REQUEST, message, param=param)


def needs_extra(what: str, extra: str) -> RoadsteadError:
    return bad_request(
        f"{what} needs the `{extra}` extra. In Roadstead's clone, run: pip install '.[{extra}]'"
    )


def not_found(message: str) -> RoadsteadError:
    return RoadsteadError(Code.RESOURCE_DOES_NOT_EXIST, message)


def nonsense(detail: str) -> RoadsteadError:
    return RoadsteadError(Code.AGENT_FAILED, "The agent's answer could not be understood.", detail=detail)
