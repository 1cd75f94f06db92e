"""Signs in as a bot, and sends its activities through the Bot Connector."""

import asyncio
import contextlib
import logging
import time
from collections.abc import AsyncIterator
from urllib.parse import quote

import aiohttp
from microsoft_agents.activity import Activity
from microsoft_agents.hosting.core.connector.client.connector_client import ConversationsOperations

from roadstead.channels.teams.settings import TeamsSettings
from roadstead.core.errors import Code, RoadsteadError, bad_request
from roadstead.store.channels import Bot
from roadstead.store.secrets import Vault

# The connector did not take the activity, so that sending it again cannot show it twice.
_RETRIED = (401, 412, 429, 502, 503)
_PAUSES_SECONDS = (0.5, 2, 8)
_LONGEST_PAUSE_SECONDS = 30
_TOKEN_MARGIN_SECONDS = 300
# A client shows the dots for about three seconds.
_TYPING_SECONDS = 2.5

FAILURES = (aiohttp.ClientError, TimeoutError, RoadsteadError)

logger = logging.getLogger(__name__)
# It logs each activity, and each failure that is tried again.
logging.getLogger("microsoft_agents").setLevel(logging.CRITICAL)


class Connector:
    def __init__(self, settings: TeamsSettings, vault: Vault) -> None:
        self._settings = settings
        self._vault = vault
        self._connections = aiohttp.TCPConnector(limit=0)
        # By sealed secret, which is new each time that a bot is set up.
        self._tokens: dict[str, tuple[str, float]] = {}

    async def close(self) -> None:
        await self._connections.close()

    async def token(self, bot: Bot) -> str:
        token, good_until = self._tokens.get(bot.sealed_secret, ("", 0))
        if time.monotonic() >= good_until:
            token, seconds = await self._sign_in(bot)
            self._tokens[bot.sealed_secret] = token, time.monotonic() + seconds - _TOKEN_MARGIN_SECONDS
        return token

    async def send(self, bot: Bot, reply: Activity) -> str | None:
        """Returns the id that the channel gave it."""
        for pause in _PAUSES_SECONDS:
            try:
                return await self._send(bot, reply)
            except aiohttp.ClientConnectorError:
                pass
            except RoadsteadError as error:
                if error.code is not Code.TEMPORARILY_UNAVAILABLE:
                    raise
            except aiohttp.ClientResponseError as error:
                if error.status not in _RETRIED:
                    raise
                if error.status == 401:
                    self._tokens.pop(bot.sealed_secret, None)
                if error.headers and (asked := error.headers.get("Retry-After", "")).isdecimal():
                    pause = min(int(asked), _LONGEST_PAUSE_SECONDS)
            await asyncio.sleep(pause)
        return await self._send(bot, reply)

    @contextlib.asynccontextmanager
    async def repeating(self, bot: Bot, typing: Activity) -> AsyncIterator[None]:
        is_over = asyncio.Event()

        async def repeat() -> None:
            while not is_over.is_set():
                with contextlib.suppress(*FAILURES):
                    await self._send(bot, typing)
                with contextlib.suppress(TimeoutError):
                    await asyncio.wait_for(is_over.wait(), _TYPING_SECONDS)

        task = asyncio.create_task(repeat())
        try:
            yield
        finally:
            is_over.set()
            # Dots that arrived after the answer would promise another.
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(task, _TYPING_SECONDS)

    async def _send(self, bot: Bot, reply: Activity) -> str | None:
        headers = {"Authorization": f"Bearer {await self.token(bot)}"}
        # The SDK puts ids into the path as they are, and would cut a long one short.
        conversation, asked = (quote(part, safe="") for part in (reply.conversation.id, reply.reply_to_id))
        async with self._session(reply.service_url, headers) as session:
            operations = ConversationsOperations(session, max_conversation_id_length=len(conversation))
            sent_id: str | None = (await operations.reply_to_activity(conversation, asked, reply)).id
        return sent_id

    async def _sign_in(self, bot: Bot) -> tuple[str, int]:
        form = {
            "grant_type": "client_credentials",
            "client_id": bot.app_id,
            "client_secret": self._vault.unseal(bot.sealed_secret),
            "scope": f"{self._settings.issuer}/.default",
        }
        try:
            async with (
                self._session(self._settings.login_url) as session,
                session.post(f"{bot.tenant}/oauth2/v2.0/token", data=form, allow_redirects=False) as response,
            ):
                answer = await response.json()
            if response.status in (400, 401, 403):
                reason = str(answer.get("error_description") or answer.get("error"))
                reason = reason.replace(form["client_secret"], "[secret]")
                raise bad_request(f"Microsoft refused the bot's app id, tenant or secret: {reason:.300}")
            return answer["access_token"], int(answer["expires_in"])
        except (aiohttp.ClientError, TimeoutError, ValueError, KeyError, TypeError) as error:
            logger.warning("No token came from %s: %s %s", self._settings.login_url, type(error), error)
            message = "Microsoft's token service cannot be reached. The server's log has the cause."
            raise RoadsteadError(Code.TEMPORARILY_UNAVAILABLE, message) from None

    def _session(self, url: str, headers: dict[str, str] | None = None) -> aiohttp.ClientSession:
        return aiohttp.ClientSession(
            url.rstrip("/") + "/",
            headers=headers,
            connector=self._connections,
            connector_owner=False,
            timeout=aiohttp.ClientTimeout(total=15),
            trust_env=url.startswith("https"),
        )
