"""A client for a Roadstead server. The command line uses it too."""

from roadstead.client.calls import path
from roadstead.client.clients import AsyncClient, Client
from roadstead.client.replies import ServerError
from roadstead.client.results import Answer, Endpoint, Update
from roadstead.core.citations import Citation
from roadstead.discovery import NoServerError

__all__ = [
    "Answer",
    "AsyncClient",
    "Citation",
    "Client",
    "Endpoint",
    "NoServerError",
    "ServerError",
    "Update",
    "path",
]
