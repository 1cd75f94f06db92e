"""An endpoint's bot, and which turns belong to which of its chats."""

from dataclasses import asdict, dataclass, field

from sqlalchemy import Connection, delete, insert, select, text, update

from roadstead.core.ids import new_id
from roadstead.core.items import Json
from roadstead.store.channel_tables import channel_bots, channel_messages
from roadstead.store.tables import turn_bodies, turns

# The Bot Framework's id for Teams.
TEAMS = "msteams"
_TAKE = text(
    "INSERT INTO channel_messages (endpoint_id, chat, activity_id, conversation_id, turn_id)"
    " VALUES (:endpoint_id, :chat, :activity_id, :conversation_id, :turn_id) ON CONFLICT DO NOTHING"
)


@dataclass(frozen=True, slots=True, kw_only=True)
class Bot:
    endpoint_id: str
    app_id: str
    tenant: str
    sealed_secret: str = field(repr=False)
    channels: list[str]
    custom_inputs: Json | None


@dataclass(frozen=True, slots=True)
class Message:
    endpoint_id: str
    chat: str
    activity_id: str
    conversation_id: str
    turn_id: str


def list_bots(connection: Connection, **equal: str) -> list[Bot]:
    return [Bot(**row) for row in connection.execute(select(channel_bots).filter_by(**equal)).mappings()]


def put_bot(connection: Connection, bot: Bot) -> None:
    remove_bot(connection, bot.endpoint_id)
    connection.execute(insert(channel_bots).values(asdict(bot)))


def remove_bot(connection: Connection, endpoint_id: str) -> bool:
    return bool(connection.execute(delete(channel_bots).filter_by(endpoint_id=endpoint_id)).rowcount)


def take_message(
    connection: Connection, endpoint_id: str, chat: str, activity_id: str, *, starts_anew: bool
) -> Message | None:
    """None if this or another node has taken it already."""
    latest = select(channel_messages.c.conversation_id).filter_by(endpoint_id=endpoint_id, chat=chat)
    latest = latest.order_by(channel_messages.c.seq.desc()).limit(1)
    turn_id, ongoing = new_id(), None if starts_anew else connection.scalar(latest)
    message = Message(endpoint_id, chat, activity_id, ongoing or turn_id, turn_id)
    return message if connection.execute(_TAKE, asdict(message)).rowcount else None


def answered_before(connection: Connection, message: Message, most: int) -> list[tuple[str, str]]:
    """The questions and stored replies of the conversation's latest turns, oldest first."""
    query = (
        select(turn_bodies.c.question, turn_bodies.c.response)
        .select_from(channel_messages)
        .filter_by(chat=message.chat, conversation_id=message.conversation_id)
        .join(turns, turns.c.id == channel_messages.c.turn_id)
        .join(turn_bodies, turn_bodies.c.turn_id == turns.c.id)
        .where(turns.c.status_code == 200)
        .order_by(channel_messages.c.seq.desc())
        .limit(most)
    )
    return [(question, response) for question, response in reversed(connection.execute(query).all())]


def note_reply(connection: Connection, message: Message, reply_id: str | None) -> None:
    connection.execute(update(channel_messages).filter_by(turn_id=message.turn_id).values(reply_id=reply_id))


def turn_behind(connection: Connection, endpoint_id: str, chat: str, reply_id: str) -> str | None:
    query = select(channel_messages.c.turn_id).filter_by(
        endpoint_id=endpoint_id, chat=chat, reply_id=reply_id
    )
    turn_id: str | None = connection.scalar(query.join(turns, turns.c.id == channel_messages.c.turn_id))
    return turn_id
