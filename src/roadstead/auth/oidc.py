"""Talks to the OIDC provider: the code flow for browsers, and checking the tokens that it signs.

Imported only where a provider is set up.
"""

import asyncio
import logging
import secrets
import time
from dataclasses import dataclass, field, replace
from typing import Any
from urllib.parse import urlencode

import httpx
from authlib.oauth2.auth import ClientAuth
from authlib.oauth2.rfc6749.parameters import prepare_grant_uri
from authlib.oauth2.rfc7636 import create_s256_code_challenge
from authlib.oidc.core import CodeIDToken
from joserfc import jwt
from joserfc.errors import InvalidKeyIdError, JoseError
from joserfc.jwk import KeySet
from joserfc.jws import JWSRegistry

from roadstead.auth import federation
from roadstead.auth.directory import Directory
from roadstead.auth.federation import Identity
from roadstead.auth.oidc_settings import OidcSettings, is_private
from roadstead.auth.principal import Principal, Proof
from roadstead.core.errors import Code, RoadsteadError
from roadstead.core.ids import now_ms
from roadstead.core.items import Json

# Only signatures by a private key: with a shared secret, the public key would be enough to sign.
_ALGORITHMS = ["RS256", "RS384", "RS512", "PS256", "PS384", "PS512", "ES256", "ES384", "ES512"]
_KEYS_SECONDS = 300
# Anyone can send a token that names an unknown key, so that must not cause a request each time.
_REFETCH_SECONDS = 2
_CLOCK_SKEW_SECONDS = 60

logger = logging.getLogger(__name__)


def _random() -> str:
    return secrets.token_urlsafe(48)


@dataclass(frozen=True, slots=True, kw_only=True)
class Attempt:
    """One sign-in, between leaving for the provider and coming back."""

    redirect_url: str
    next: str
    state: str = field(default_factory=_random)
    nonce: str = field(default_factory=_random)
    verifier: str = field(default_factory=_random)
    started_at: int = field(default_factory=now_ms)


class Provider:
    def __init__(self, settings: OidcSettings, directory: Directory) -> None:
        self.settings = settings
        self._directory = directory
        self._http = httpx.AsyncClient(timeout=10, trust_env=settings.issuer.startswith("https"))
        self._fetching = asyncio.Lock()
        self._published: tuple[Json, KeySet] | None = None
        self._tried_at = self._fetched_at = float("-inf")

    async def close(self) -> None:
        await self._http.aclose()

    async def authorization_url(self, attempt: Attempt) -> str:
        metadata, _ = await self._current()
        url: str = prepare_grant_uri(
            metadata["authorization_endpoint"],
            self.settings.client_id,
            "code",
            attempt.redirect_url,
            self.settings.scopes,
            attempt.state,
            nonce=attempt.nonce,
            code_challenge=create_s256_code_challenge(attempt.verifier),
            code_challenge_method="S256",
        )
        return url

    async def signed_in(self, attempt: Attempt, code: str) -> Principal | None:
        answer = await self._redeem(attempt, code)
        token = await self._verified(str(answer.get("id_token")), self.settings.client_id)
        expected = {
            "nonce": attempt.nonce,
            "client_id": self.settings.client_id,
            "access_token": answer.get("access_token"),
        }
        try:
            CodeIDToken(token.claims, token.header, params=expected).validate(leeway=_CLOCK_SKEW_SECONDS)
        except JoseError as error:
            raise _refused(error) from None
        return await federation.user_for(self._directory, self._identity(token.claims))

    async def holder(self, bearer: str) -> Principal | None:
        token = await self._verified(bearer, self.settings.audience or self.settings.client_id)
        identity = self._identity(token.claims)
        if identity.expires_at <= now_ms():
            return None
        user = await federation.user_for(self._directory, identity)
        return user and replace(user, proof=Proof(identity.expires_at, horizon=identity.expires_at))

    async def _redeem(self, attempt: Attempt, code: str) -> Json:
        (metadata, _), settings = await self._current(), self.settings
        form = {
            "grant_type": "authorization_code",
            "code": code,
            "redirect_uri": attempt.redirect_url,
            "code_verifier": attempt.verifier,
        }
        methods = metadata.get("token_endpoint_auth_methods_supported") or ["client_secret_basic"]
        method = "client_secret_basic" if "client_secret_basic" in methods else "client_secret_post"
        client = ClientAuth(
            settings.client_id, settings.client_secret, method if settings.client_secret else "none"
        )
        headers = {"Content-Type": "application/x-www-form-urlencoded", "Accept": "application/json"}
        url, signed, body = client.prepare("POST", metadata["token_endpoint"], headers, urlencode(form))
        try:
            response = await self._http.post(url, headers=signed, content=body)
            answer = dict(response.json())
        except (httpx.HTTPError, ValueError, TypeError) as error:
            logger.warning("The OIDC provider's token endpoint failed: %r", error)
            raise _unavailable() from None
        if not response.is_success:
            reason = str(answer.get("error"))[:80]
            raise RoadsteadError(Code.UNAUTHENTICATED, f"The OIDC provider refused the sign-in: {reason}.")
        return answer

    async def _verified(self, text: str, audience: str) -> jwt.Token:
        # Providers add headers of their own.
        registry = JWSRegistry(algorithms=_ALGORITHMS, strict_check_header=False)
        required = jwt.JWTClaimsRegistry(
            leeway=_CLOCK_SKEW_SECONDS,
            iss={"essential": True, "value": self.settings.issuer},
            aud={"essential": True, "value": audience},
            sub={"essential": True},
            exp={"essential": True},
            iat={"essential": True},
        )
        try:
            try:
                token = jwt.decode(text, (await self._current())[1], registry=registry)
            except InvalidKeyIdError:
                token = jwt.decode(text, (await self._current(_REFETCH_SECONDS))[1], registry=registry)
            required.validate(token.claims)
        except (JoseError, ValueError, TypeError, RecursionError) as error:
            raise _refused(error) from None
        return token

    def _identity(self, claims: Json) -> Identity:
        name, groups = claims.get(self.settings.name_claim), claims.get(self.settings.groups_claim)
        # Many providers let people type any address.
        is_vouched_for = self.settings.name_claim != "email" or claims.get("email_verified") in (True, "true")
        return Identity(
            issuer=self.settings.issuer,
            subject=str(claims["sub"]),
            name=name if isinstance(name, str) and is_vouched_for else None,
            groups=frozenset(
                g for g in (groups if isinstance(groups, list) else [groups]) if isinstance(g, str)
            ),
            issued_at=int(claims["iat"] * 1000),
            expires_at=int(claims["exp"] * 1000),
        )

    async def _current(self, max_age: float = _KEYS_SECONDS) -> tuple[Json, KeySet]:
        if time.monotonic() - self._fetched_at > max_age:
            async with self._fetching:
                if time.monotonic() - self._tried_at > _REFETCH_SECONDS:
                    await self._fetch()
        if self._published is None or time.monotonic() - self._fetched_at > _KEYS_SECONDS:
            raise _unavailable()
        return self._published

    async def _fetch(self) -> None:
        issuer = self.settings.issuer
        try:
            metadata = await self._get(issuer.rstrip("/") + "/.well-known/openid-configuration")
            if metadata["issuer"] != issuer:
                raise ValueError(f"it calls itself {metadata['issuer']}, and the setting says {issuer}")
            needed = ("authorization_endpoint", "token_endpoint") if self.settings.client_id else ()
            if not all(is_private(metadata[name]) for name in ("jwks_uri", *needed)):
                raise ValueError("its addresses must start with https://")
            self._published = metadata, KeySet.import_key_set(await self._get(metadata["jwks_uri"]))
            self._fetched_at = time.monotonic()
        except (httpx.HTTPError, JoseError, ValueError, KeyError, TypeError) as error:
            logger.warning("The OIDC provider %s cannot be used: %r", issuer, error)
        finally:
            self._tried_at = time.monotonic()

    async def _get(self, url: str) -> Any:
        return (await self._http.get(url)).raise_for_status().json()


def _refused(error: Exception) -> RoadsteadError:
    reason = (error.description or error.error) if isinstance(error, JoseError) else "it is malformed"
    return RoadsteadError(Code.UNAUTHENTICATED, f"The OIDC token is not accepted: {reason:.120}.")


def _unavailable() -> RoadsteadError:
    return RoadsteadError(
        Code.TEMPORARILY_UNAVAILABLE, "The OIDC provider cannot be reached. The server's log has the cause."
    )
