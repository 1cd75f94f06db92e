"""An endpoint's review link, and the guests who came by it.

The link's secret is stored encrypted, so that managers can see it again, and as a digest, to check it. A guest's
token is stored only as a digest. Nothing is cached: a change to the link holds from the next request, on every node.
"""

import hmac
import secrets
import unicodedata
from dataclasses import dataclass
from typing import Any

from sqlalchemy import Connection, insert, select, text, update

from roadstead.auth.credentials import digest_of
from roadstead.auth.principal import Kind, Principal
from roadstead.core.errors import Code, RoadsteadError, bad_request
from roadstead.core.ids import now_ms
from roadstead.core.items import Json
from roadstead.serving.services import Services
from roadstead.store.catalog import Endpoint
from roadstead.store.review_tables import review_apps, review_guests
from roadstead.store.secrets import Vault

GUEST_PREFIX = "rsg_"
_ADD_APP = text(
    "INSERT INTO review_apps (endpoint_id, link_digest, link_sealed, instructions)"
    " VALUES (:endpoint_id, :link_digest, :link_sealed, '') ON CONFLICT DO NOTHING"
)


@dataclass(frozen=True, slots=True)
class ReviewApp:
    endpoint_id: str
    link_digest: str | None
    link_sealed: str | None
    link_expires_at: int | None
    instructions: str
    custom_inputs: Json | None

    @property
    def has_expired(self) -> bool:
        return self.link_expires_at is not None and self.link_expires_at <= now_ms()

    def admits(self, link_digest: str) -> bool:
        return not self.has_expired and hmac.compare_digest(self.link_digest or "", link_digest)

    def url(self, vault: Vault, base_url: str, endpoint: Endpoint, page: str = "") -> str | None:
        """Browsers send a fragment to no server, so the secret reaches no log and no referrer."""
        if self.link_sealed is None:
            return None
        try:
            return f"{base_url}review/{endpoint.name}{page}#{vault.unseal(self.link_sealed)}"
        except RoadsteadError:
            # The server's key has changed. The endpoint must stay manageable, so that the link can be replaced.
            return None


@dataclass(frozen=True, kw_only=True)
class Guest(Principal):
    endpoint_id: str


@dataclass(frozen=True, slots=True)
class Admission:
    name: str
    created_at: int


async def app_of(services: Services, endpoint: Endpoint) -> ReviewApp:
    """The link is made when it is first asked for, which no one can tell from its having always been there."""

    def add(connection: Connection) -> ReviewApp:
        connection.execute(_ADD_APP, {"endpoint_id": endpoint.id, **new_link(services.vault)})
        app = _load(connection, endpoint.id)
        assert app is not None
        return app

    database = services.database
    return await database.read(lambda connection: _load(connection, endpoint.id)) or await database.write(add)


async def change(services: Services, endpoint: Endpoint, **changes: Any) -> ReviewApp:
    await app_of(services, endpoint)
    if changes:
        statement = update(review_apps).filter_by(endpoint_id=endpoint.id).values(**changes)
        await services.database.write(lambda connection: connection.execute(statement).close())
    return await app_of(services, endpoint)


def new_link(vault: Vault) -> dict[str, str]:
    secret = secrets.token_urlsafe(24)
    return {"link_digest": digest_of(secret), "link_sealed": vault.seal(secret)}


def needs_sign_in(endpoint: Endpoint) -> bool:
    """An agent that acts for its callers has nobody to act for in a guest, and its answers hold others' data."""
    return any(version.access and version.access.scopes is not None for version in endpoint.versions)


def refuse_guests_if_needed(endpoint: Endpoint) -> None:
    if needs_sign_in(endpoint):
        raise RoadsteadError(
            Code.UNAUTHENTICATED, "This agent acts for the person who asks, so reviewers must sign in."
        )


async def check_link(services: Services, endpoint_name: str, secret: str) -> Endpoint:
    """A stranger learns nothing from the refusal, not even whether the endpoint exists."""
    endpoint = services.fleet.endpoints.get(endpoint_name)
    app = (
        await services.database.read(lambda connection: _load(connection, endpoint.id)) if endpoint else None
    )
    if endpoint is None or app is None or not app.admits(digest_of(secret)):
        raise _link_ended()
    return endpoint


def add_guest(connection: Connection, endpoint: Endpoint, secret: str, given_name: str) -> tuple[str, str]:
    """Their name and token. No user's name has a colon, and the ending keeps namesakes apart."""
    shown = " ".join(given_name.split())
    # Joiners are part of Persian and Indic names. Other invisible characters could reorder the text around them.
    if not shown or any(unicodedata.category(c)[0] == "C" and c not in "\u200c\u200d" for c in shown):
        raise bad_request("Give your name, without control characters.", "name")
    name, token = f"guest:{shown}#{secrets.token_hex(4)}", GUEST_PREFIX + secrets.token_urlsafe(32)
    row = {"name": name, "digest": digest_of(token), "link_digest": digest_of(secret)}
    connection.execute(insert(review_guests).values(**row, endpoint_id=endpoint.id, created_at=now_ms()))
    return name, token


async def guest_with(services: Services, token: str) -> Guest:
    def read(connection: Connection) -> Any:
        row = connection.execute(select(review_guests).filter_by(digest=digest_of(token))).first()
        app = _load(connection, row.endpoint_id) if row else None
        return row if row and app and app.admits(row.link_digest) else None

    row = await services.database.read(read)
    endpoint = next((e for e in services.fleet.endpoints.values() if row and e.id == row.endpoint_id), None)
    if endpoint is None:
        raise _link_ended()
    refuse_guests_if_needed(endpoint)
    return Guest(row.name, row.name, False, {}, Kind.GUEST, token=token, endpoint_id=endpoint.id)


def admissions(connection: Connection, app: ReviewApp) -> list[Admission]:
    """By the present link, newest first."""
    query = select(review_guests).filter_by(endpoint_id=app.endpoint_id, link_digest=app.link_digest)
    rows = connection.execute(query.order_by(review_guests.c.created_at.desc()).limit(500))
    return [Admission(row.name, row.created_at) for row in rows]


def _load(connection: Connection, endpoint_id: str) -> ReviewApp | None:
    row = connection.execute(select(review_apps).filter_by(endpoint_id=endpoint_id)).mappings().first()
    return ReviewApp(**row) if row else None


def _link_ended() -> RoadsteadError:
    return RoadsteadError(Code.UNAUTHENTICATED, "This review link is wrong or has ended. Ask for a new one.")
