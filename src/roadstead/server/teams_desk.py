"""Joins Teams to serving and review: a message becomes a turn, and a thumb a rating. Needs the extra."""

import asyncio
import logging
import time
from collections import Counter
from dataclasses import dataclass
from typing import Any
from weakref import WeakValueDictionary

from fastapi import Response
from sqlalchemy import Connection
from starlette.background import BackgroundTask

from roadstead.auth.principal import Kind, Principal
from roadstead.channels.teams.activities import Incoming
from roadstead.channels.teams.connector import FAILURES, Connector
from roadstead.channels.teams.settings import TeamsSettings
from roadstead.channels.teams.tokens import Warrant
from roadstead.core.errors import Code, RoadsteadError, bad_request
from roadstead.core.items import Item, without_nulls
from roadstead.core.jsonio import dumps, loads
from roadstead.review.links import needs_sign_in
from roadstead.review.ratings import LONGEST_TEXT, Rating, own_ratings, rate_answer
from roadstead.review.sources import sources_of
from roadstead.review.transcripts import output_of
from roadstead.serving import traffic
from roadstead.serving.services import Services
from roadstead.serving.turn import Turn
from roadstead.store import channels
from roadstead.store.catalog import Endpoint
from roadstead.store.channels import Bot, Message
from roadstead.wire.base import Heading
from roadstead.wire.responses import RESPONSES

ORIGIN = "teams"
START_ANEW = "/new"
# A chat in Teams never ends, so the agent is given its latest part.
REMEMBERED_TURNS = 50
MOST_WAITING = 5

logger = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class _Asked:
    endpoint: Endpoint
    bot: Bot
    incoming: Incoming
    message: Message


class Desk:
    def __init__(self, services: Services, settings: TeamsSettings) -> None:
        self.connector = Connector(settings, services.vault)
        self._services = services
        self._floors: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()
        self._waiting: Counter[str] = Counter()

    @staticmethod
    def check_open_to_channels(endpoint: Endpoint) -> None:
        if needs_sign_in(endpoint):
            raise RoadsteadError(
                Code.PERMISSION_DENIED,
                f"The agent {endpoint.name} acts for the person who asks, so it answers only those who sign "
                "in to Roadstead. People in a channel have not.",
            )

    async def receive(self, endpoint: Endpoint, bot: Bot, warrant: Warrant, body: Any) -> Response:
        incoming, database = Incoming(body), self._services.database
        warrant.check(incoming.service_url, incoming.channel)
        incoming.check_admitted(bot)
        if incoming.type == "message":
            place, anew = (endpoint.id, incoming.chat, incoming.id), incoming.text.lower() == START_ANEW
            message = await database.write(lambda db: channels.take_message(db, *place, starts_anew=anew))
            # A channel waits only 15 s. As part of the request, the work still holds up a server that stops.
            work = BackgroundTask(self._attend, _Asked(endpoint, bot, incoming, message)) if message else None
            return Response(status_code=202, background=work)
        if incoming.feedback() or any(incoming.reactions()):
            await database.write(lambda db: _rate(db, endpoint, incoming))
        elif incoming.type == "invoke":
            # The protocol's answer to an invoke that a bot does not handle.
            return Response(status_code=501)
        return Response(b"{}", media_type="application/json")

    async def _attend(self, asked: _Asked) -> None:
        incoming = asked.incoming
        try:
            if incoming.text.lower() == START_ANEW:
                await self.connector.send(asked.bot, incoming.notice("This is a new conversation."))
            else:
                await self._answer_or_explain(asked)
        except FAILURES as error:
            # Not its repr, which holds the request's headers.
            cause = f"{type(error).__name__}: {error}"
            logger.warning("The answer %s did not reach its channel. %s", asked.message.turn_id, cause)

    async def _answer_or_explain(self, asked: _Asked) -> None:
        incoming, conversation = asked.incoming, asked.message.conversation_id
        self._waiting[conversation] += 1
        try:
            if not incoming.text:
                raise bad_request("I can read only text.")
            if self._waiting[conversation] > MOST_WAITING:
                raise bad_request("I am still answering earlier messages. Send this one again afterwards.")
            # One at a time, so that each turn is given the answer before it.
            async with self._floors.setdefault(conversation, asyncio.Lock()):
                await self._answer(asked)
        except RoadsteadError as error:
            notice = incoming.notice(f"{error.message} (request {asked.message.turn_id})")
            await self.connector.send(asked.bot, notice)
        finally:
            self._waiting -= Counter([conversation])

    async def _answer(self, asked: _Asked) -> None:
        incoming, database = asked.incoming, self._services.database
        async with self.connector.repeating(asked.bot, incoming.typing()):
            history = await database.read(lambda db: _history(db, asked.message))
            turn = self._turn(asked, history)
            await self._services.invoker.invoke(turn)
        if turn.error is not None:
            raise turn.error
        answer = turn.answer
        sources = sources_of(answer.items, answer.custom_outputs, turn.trace.decode() if turn.trace else None)
        text = answer.text.strip() or "The agent's answer has no text."
        if incoming.has_files:
            text += "\n\nI read only your text, not what you attached."
        for reply in incoming.answer(text, sources):
            reply_id = await self.connector.send(asked.bot, reply)
        await database.write(lambda db: channels.note_reply(db, asked.message, reply_id))

    def _turn(self, asked: _Asked, history: list[Item]) -> Turn:
        # Checked and routed on one fresh view of the catalog, so that a deploy meanwhile cannot hand the
        # message to a version that acts for its callers.
        endpoint = self._services.fleet.endpoints.get(asked.endpoint.name)
        if endpoint is None or endpoint.id != asked.endpoint.id:
            raise RoadsteadError(Code.RESOURCE_DOES_NOT_EXIST, "This agent has been deleted.")
        self.check_open_to_channels(endpoint)
        sender, message = asked.incoming.sender, asked.message
        body = {
            "input": [*history, {"role": "user", "content": asked.incoming.text}],
            "context": {"conversation_id": message.conversation_id, "user_id": sender},
            **without_nulls({"custom_inputs": asked.bot.custom_inputs}),
        }
        return Turn(
            heading=Heading(message.turn_id, endpoint.name, int(time.time()), RESPONSES.decode(body)),
            format=RESPONSES,
            caller=Principal(sender, sender, is_admin=False, grants={}, kind=Kind.GUEST),
            endpoint=endpoint,
            version=traffic.route(endpoint, message.conversation_id),
            body=dumps(body),
            origin=ORIGIN,
        )


def _history(connection: Connection, message: Message) -> list[Item]:
    history: list[Item] = []
    for question, response in channels.answered_before(connection, message, REMEMBERED_TURNS):
        history += [{"role": "user", "content": question}, *output_of(RESPONSES.name, loads(response))]
    return history


def _rate(connection: Connection, endpoint: Endpoint, incoming: Incoming) -> None:
    """A thumb on anything but an answer in this very chat is dropped."""
    if (turn_id := channels.turn_behind(connection, endpoint.id, incoming.chat, incoming.about)) is None:
        return
    rating = earlier = own_ratings(connection, turn_id, incoming.sender).rating
    added, removed = incoming.reactions()
    if feedback := incoming.feedback():
        rating = Rating(value=feedback[0], comment=feedback[1][:LONGEST_TEXT])
    elif added or earlier.value in removed:
        rating = Rating(value=added[-1] if added else None, comment=earlier.comment)
    if rating != earlier:
        rate_answer(connection, turn_id, incoming.sender, rating)
