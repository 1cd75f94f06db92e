"""The errors of a database or a disk that are no fault of Roadstead's, in words for the caller."""

import errno

from sqlalchemy.exc import DataError, DBAPIError

from roadstead.core.errors import Code, RoadsteadError, bad_request
from roadstead.store.database import first_line

_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
# SQLite's names, then PostgreSQL's classes: a deadlock, a lack of resources, and a failed read or write.
_PASSING = ("SQLITE_FULL", "SQLITE_IOERR", "40", "53", "58")
_PAST_POSTGRESQLS_LIMITS = "54"


def explained(error: Exception) -> RoadsteadError | None:
    cause = error.orig if isinstance(error, DBAPIError) else error
    state = getattr(cause, "sqlite_errorname", None) or getattr(cause, "sqlstate", None) or ""
    if state.startswith(_PASSING) or (isinstance(error, OSError) and error.errno in _NO_ROOM):
        message = "Nothing can be stored at the moment. The server's log has the cause."
        return RoadsteadError(Code.TEMPORARILY_UNAVAILABLE, message, detail=first_line(error))
    if isinstance(error, DataError) and "NUL" in first_line(error):
        return bad_request("A text in the request holds the character NUL, which cannot be stored.")
    is_too_large = isinstance(error, OverflowError) and "SQLite" in str(error)
    if is_too_large or isinstance(error, DataError) or state.startswith(_PAST_POSTGRESQLS_LIMITS):
        return bad_request("A number or a text in the request is beyond what the database can hold.")
    return None
