"""Which tables and views an installation has."""

import importlib
import pkgutil

from sqlalchemy import Connection, Table, inspect, select

from roadstead import store
from roadstead.store.tables import endpoints, metadata
from roadstead.store.views import view_names


def all_tables() -> list[Table]:
    """Each after those that it refers to. Other programs' tables in the same database are not among them."""
    for module in pkgutil.iter_modules(store.__path__, f"{store.__name__}."):
        # Any module may define a table, and one that was missed would be lost. Only `s3` needs an extra.
        if not module.ispkg and not module.name.endswith(".s3"):
            importlib.import_module(module.name)
    return metadata.sorted_tables


def view_prefixes(connection: Connection) -> list[str]:
    views = set(inspect(connection).get_view_names())
    prefixes = connection.scalars(select(endpoints.c.table_prefix))
    return sorted(prefix for prefix in prefixes if views.intersection(view_names(prefix)))
