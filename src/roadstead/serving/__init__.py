"""The one path of a turn: route, admit, invoke, record."""
