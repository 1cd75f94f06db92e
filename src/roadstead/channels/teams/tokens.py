"""Checks the token that the Bot Connector sends with each activity.

The SDK's validator also takes Entra tokens, looks at neither the service URL nor a key's endorsements, and
cannot be told where the keys are.
"""

import asyncio
import logging
import time
from dataclasses import dataclass

import httpx
from joserfc import jws, jwt
from joserfc.errors import JoseError
from joserfc.jwk import RSAKey

from roadstead.auth.oidc_settings import is_private
from roadstead.channels.teams.settings import TeamsSettings
from roadstead.core.errors import Code, RoadsteadError
from roadstead.core.items import Json

_KEYS_SECONDS = 3600
# How long keys stay good while the key service is down.
_STALE_KEYS_SECONDS = 24 * 3600
# Anyone can send a token that names an unknown key, so that must not cause a request each time.
_REFETCH_SECONDS = 5
# What Microsoft's protocol prescribes.
_CLOCK_SKEW_SECONDS = 300

logger = logging.getLogger(__name__)


def refused(reason: str, code: Code = Code.UNAUTHENTICATED) -> RoadsteadError:
    return RoadsteadError(code, f"The channel's token is not accepted: {reason}.")


@dataclass(frozen=True, slots=True)
class Warrant:
    """What a good token vouches for."""

    service_url: str
    # Empty for a key that is not tied to channels.
    channels: list[str]

    def check(self, service_url: str, channel: str) -> None:
        # The bot's own token goes to this address.
        if service_url != self.service_url or not is_private(service_url):
            raise refused("it is for another service URL")
        if self.channels and channel not in self.channels:
            raise refused("its key is not endorsed for this channel", Code.PERMISSION_DENIED)


class Verifier:
    def __init__(self, settings: TeamsSettings) -> None:
        self._settings = settings
        self._keys: dict[str, Json] = {}
        self._fetching = asyncio.Lock()
        self._tried_at = self._fetched_at = float("-inf")

    async def verify(self, token: str, app_id: str) -> Warrant:
        # Microsoft adds headers of its own.
        registry = jws.JWSRegistry(algorithms=["RS256"], strict_check_header=False)
        required = jwt.JWTClaimsRegistry(
            leeway=_CLOCK_SKEW_SECONDS,
            iss={"essential": True, "value": self._settings.issuer},
            aud={"essential": True, "value": app_id},
            exp={"essential": True},
            serviceurl={"essential": True},
        )
        try:
            key = await self._key(jws.extract_compact(token.encode()).headers()["kid"])
            public = RSAKey.import_key({name: key[name] for name in ("kty", "n", "e")})
            claims = jwt.decode(token, public, registry=registry).claims
            required.validate(claims)
        except JoseError as error:
            raise refused(f"{error.description or error.error:.120}") from None
        except (ValueError, TypeError, KeyError, AttributeError, RecursionError):
            raise refused("it is malformed") from None
        return Warrant(claims["serviceurl"], key.get("endorsements") or [])

    async def _key(self, key_id: str) -> Json:
        if key_id not in self._keys or time.monotonic() - self._fetched_at > _KEYS_SECONDS:
            async with self._fetching:
                if time.monotonic() - self._tried_at > _REFETCH_SECONDS:
                    await self._fetch()
        if time.monotonic() - self._fetched_at > _STALE_KEYS_SECONDS:
            message = "Microsoft's key service cannot be reached. The server's log has the cause."
            raise RoadsteadError(Code.TEMPORARILY_UNAVAILABLE, message)
        if key_id not in self._keys:
            raise refused("its key is unknown")
        return self._keys[key_id]

    async def _fetch(self) -> None:
        url = self._settings.keys_url
        try:
            async with httpx.AsyncClient(timeout=10, trust_env=url.startswith("https")) as http:
                published = (await http.get(url)).raise_for_status().json()
            self._keys = {key["kid"]: key for key in published["keys"]}
            self._fetched_at = time.monotonic()
        except (httpx.HTTPError, ValueError, KeyError, TypeError) as error:
            logger.warning("The Bot Framework's keys cannot be read from %s: %r", url, error)
        finally:
            self._tried_at = time.monotonic()
