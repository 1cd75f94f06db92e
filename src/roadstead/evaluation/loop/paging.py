"""Reading rows whose texts may be of any size."""

from typing import Any

from sqlalchemy import Connection, Select

PAGE_CHARS = 4 * 2**20
PAGE_ROWS = 200


def page(connection: Connection, query: Select[Any], most: int = PAGE_ROWS) -> list[Any]:
    """The query's first rows, until their `content` fills a page."""
    rows, size = [], 0
    with connection.execute(query.limit(most)) as found:
        for row in found:
            rows.append(row)
            if (size := size + len(row.content)) >= PAGE_CHARS:
                break
    return rows
