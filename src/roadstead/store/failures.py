"""The errors of a database or a disk that are no fault of Roadstead's, in words for the caller."""

import errno

from sqlalchemy.exc import DBAPIError

from roadstead.core.errors import Code, RoadsteadError
from roadstead.store.database import first_line

_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
# SQLite's names, then PostgreSQL's classes: a deadlock, a lack of resources, and a failed read or write.
_PASSING = ("SQLITE_FULL", "SQLITE_IOERR", "40", "53", "58")


def explained(error: Exception) -> RoadsteadError | None:
    cause = error.orig if isinstance(error, DBAPIError) else error
    state = getattr(cause, "sqlite_errorname", None) or getattr(cause, "sqlstate", None) or ""
    if state.startswith(_PASSING) or (isinstance(error, OSError) and error.errno in _NO_ROOM):
        message = "Nothing can be stored at the moment. The server's log has the cause."
        return RoadsteadError(Code.TEMPORARILY_UNAVAILABLE, message, detail=first_line(error))
    return None
