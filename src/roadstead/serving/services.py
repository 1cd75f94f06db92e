"""The long-lived parts of a server, as routes and features receive them."""

from dataclasses import dataclass

from roadstead.auth.directory import Directory
from roadstead.runtime.launch import Launcher
from roadstead.serving.credentials import Credentials
from roadstead.serving.fleet import Fleet
from roadstead.serving.invoke import Invoker
from roadstead.serving.runs import Runs
from roadstead.serving.settings import Settings
from roadstead.store.blobs import Blobs
from roadstead.store.counters import Counters
from roadstead.store.database import Database
from roadstead.store.secrets import Vault
from roadstead.store.turns import TurnLog


@dataclass(frozen=True, slots=True, kw_only=True)
class Services:
    settings: Settings
    database: Database
    vault: Vault
    blobs: Blobs
    directory: Directory
    credentials: Credentials
    launcher: Launcher
    fleet: Fleet
    turn_log: TurnLog
    counters: Counters
    invoker: Invoker
    runs: Runs
