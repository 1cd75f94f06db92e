"""What an incoming activity says, and the activities that answer it. No I/O."""

import hashlib
import re
from collections.abc import Iterator, Sequence
from typing import Any, Literal, Protocol

from microsoft_agents.activity import Activity, ClientCitation, ClientCitationAppearance
from pydantic import ValidationError

from roadstead.core.errors import Code, RoadsteadError, bad_request
from roadstead.core.jsonio import dumps, loads
from roadstead.store.channels import TEAMS, Bot

Thumb = Literal["positive", "negative"]

_THUMBS: dict[str, Thumb] = {"like": "positive", "dislike": "negative"}
# Teams' limits for citations.
_MOST_CITATIONS, _LONGEST_NAME, _LONGEST_ABSTRACT = 20, 80, 160
# With its citations, a message of this many characters stays well under Teams' 100 KB.
_LONGEST_MESSAGE = 12_000
_LONGEST_LINK = 1000
_LONGEST_ID = 1000


class Cited(Protocol):
    uri: str
    title: str
    text: str


class Incoming:
    def __init__(self, body: Any) -> None:
        try:
            self._activity = activity = Activity.model_validate(body)
        except ValidationError as error:
            first = error.errors()[0]
            field = ".".join(map(str, first["loc"])) or "body"
            raise bad_request(f"This is not an activity. `{field:.80}`: {first['msg']:.200}.") from None
        except (TypeError, AttributeError, KeyError):
            raise bad_request("This is not an activity.") from None
        sender, conversation = activity.from_property, activity.conversation
        self.type: str = activity.type
        self.service_url: str = activity.service_url
        self.channel: str = _id(activity.channel_id, "channelId").partition(":")[0]
        conversation_id = _id(conversation and conversation.id, "conversation.id")
        self.chat = hashlib.sha256(dumps([self.channel, conversation_id])).hexdigest()
        # No user's name has a colon. Only Teams vouches for a directory id; elsewhere a client picks its own.
        directory_id = sender and self.channel == TEAMS and sender.aad_object_id
        self.sender = f"channel:{self.channel}:{_id(directory_id or (sender and sender.id), 'from.id')}"

    def check_admitted(self, bot: Bot) -> None:
        if self.channel not in bot.channels:
            message = f"This bot does not answer on the channel {self.channel:.80}."
            raise RoadsteadError(Code.PERMISSION_DENIED, message)
        if self.channel == TEAMS and self._tenants() != {bot.tenant}:
            raise RoadsteadError(Code.PERMISSION_DENIED, "This bot answers only people of its own tenant.")

    def _tenants(self) -> set[str]:
        named = [self._activity.conversation.tenant_id, self._activity.from_property.tenant_id]
        match self._activity.channel_data:
            case {"tenant": {"id": tenant}}:
                named.append(tenant)
        return {str(tenant).lower() for tenant in named if tenant}

    @property
    def id(self) -> str:
        return _id(self._activity.id, "id")

    @property
    def about(self) -> str:
        """The id of the bot's message that a thumb is for."""
        return _id(self._activity.reply_to_id, "replyToId")

    @property
    def text(self) -> str:
        return str(self._activity.remove_recipient_mention()).strip()

    @property
    def has_files(self) -> bool:
        # Teams attaches an HTML copy of the text itself.
        return any(attached.content_type != "text/html" for attached in self._activity.attachments or ())

    def feedback(self) -> tuple[Thumb, str] | None:
        """The thumb and the comment, if this came from the feedback buttons."""
        match self.type, self._activity.name, self._activity.value:
            case "invoke", "message/submitAction", {"actionName": "feedback", "actionValue": dict(given)}:
                if (thumb := _THUMBS.get(str(given.get("reaction")))) is None:
                    raise bad_request("`value.actionValue.reaction` must be like or dislike.")
                return thumb, _comment(given.get("feedback"))
        return None

    def reactions(self) -> tuple[list[Thumb], list[Thumb]]:
        """The thumbs that were added, and those that were taken away."""
        added, removed = (
            [_THUMBS[reaction.type] for reaction in reactions or () if reaction.type in _THUMBS]
            for reactions in (self._activity.reactions_added, self._activity.reactions_removed)
        )
        return added, removed

    def typing(self) -> Activity:
        return self._activity.create_reply().model_copy(update={"type": "typing", "text": None})

    def notice(self, text: str) -> Activity:
        return self._activity.create_reply(text).model_copy(update={"text_format": "plain"})

    def answer(self, text: str, sources: Sequence[Cited]) -> list[Activity]:
        """The last one has the feedback buttons."""
        numbered = dict(enumerate(sources, start=1))
        if self.channel != TEAMS:
            text += "".join(f"\n\n\\[{n}\\] {_listed(source)}" for n, source in numbered.items())
        elif numbered and not _used(numbered, text):
            # Teams shows a citation only where the text has its number.
            text += "\n\nSources: " + " ".join(f"[{number}]" for number in list(numbered)[:_MOST_CITATIONS])
        replies = []
        for piece in _pieces(text):
            reply = self._activity.create_reply(piece)
            reply.text_format = "markdown"
            reply.add_ai_metadata([_citation(n, numbered[n]) for n in _used(numbered, piece)] or None)
            replies.append(reply)
        if self.channel == TEAMS:
            replies[-1].channel_data = {"feedbackLoop": {"type": "default"}}
        return replies


def _id(value: object, field: str) -> str:
    if not isinstance(value, str) or not 0 < len(value) <= _LONGEST_ID or not value.isprintable():
        raise bad_request(f"`{field}` must be printable text of 1 to {_LONGEST_ID} characters.", field)
    return str(value)


def _comment(feedback: Any) -> str:
    """Teams sends the form as JSON text, and Web Chat as an object."""
    try:
        form = loads(feedback) if isinstance(feedback, str) and feedback else feedback
    except (ValueError, RecursionError):
        raise bad_request("`value.actionValue.feedback` is text, but not JSON.") from None
    return str(form.get("feedbackText") or "") if isinstance(form, dict) else ""


def _used(numbered: dict[int, Cited], text: str) -> list[int]:
    return [number for number in numbered if f"[{number}]" in text][:_MOST_CITATIONS]


def _citation(number: int, source: Cited) -> ClientCitation:
    name = source.title or source.uri or f"Source {number}"
    appearance = ClientCitationAppearance(
        name=_shortened(name, _LONGEST_NAME),
        abstract=_shortened(source.text or name, _LONGEST_ABSTRACT),
        url=_link(source),
    )
    return ClientCitation(position=number, appearance=appearance)


def _listed(source: Cited) -> str:
    name = re.sub(r"([!-/:-@\[-`{-~])", r"\\\1", _shortened(source.title or source.uri, _LONGEST_NAME))
    return f"[{name}](<{link}>)" if (link := _link(source)) else name


def _link(source: Cited) -> str | None:
    is_link = len(source.uri) <= _LONGEST_LINK and re.fullmatch(r"https?://[^<>\\\x00-\x1f]+", source.uri)
    return source.uri.replace(" ", "%20") if is_link else None


def _shortened(text: str, longest: int) -> str:
    text = " ".join(text.split())
    return text if len(text) <= longest else text[: longest - 1] + "…"


def _pieces(text: str) -> Iterator[str]:
    start = 0
    while len(text) - start > _LONGEST_MESSAGE:
        limit = start + _LONGEST_MESSAGE
        gaps = (text.rfind(gap, limit - _LONGEST_MESSAGE // 2, limit) for gap in ("\n\n", "\n", " "))
        end = next((gap + 1 for gap in gaps if gap >= 0), limit)
        yield text[start:end]
        start = end
    yield text[start:]
