"""What the client returns."""

from dataclasses import dataclass, field

from roadstead.core import answer
from roadstead.core.citations import Citation, citations_of
from roadstead.core.items import Event, Item, Json


@dataclass(frozen=True, slots=True)
class Answer:
    """`response` is the whole Responses object."""

    id: str
    endpoint: str
    status: str
    # The last thing that the agent said.
    text: str
    citations: list[Citation]
    custom_outputs: Json
    response: Json = field(repr=False)

    @classmethod
    def of(cls, response: Json) -> "Answer":
        output, custom_outputs = response["output"], response.get("custom_outputs") or {}
        return cls(
            id=response["id"],
            endpoint=response["model"],
            status=response["status"],
            text=answer.Answer(output).text,
            citations=citations_of(output, custom_outputs),
            custom_outputs=custom_outputs,
            response=response,
        )

    @property
    def output(self) -> list[Item]:
        items: list[Item] = self.response["output"]
        return items


@dataclass(frozen=True, slots=True)
class Update:
    """One event of a turn. `event` is the Responses event itself."""

    event: Event

    @property
    def text(self) -> str:
        """What it adds to the agent's words; for most kinds of event, nothing."""
        is_text = self.event["type"] in ("response.output_text.delta", "response.refusal.delta")
        return str(self.event["delta"]) if is_text else ""

    @property
    def sequence_number(self) -> int:
        return int(self.event["sequence_number"])

    @property
    def item(self) -> Item | None:
        """The message, tool call or tool result that it completes."""
        return self.event["item"] if self.event["type"] == "response.output_item.done" else None

    @property
    def answer(self) -> Answer | None:
        """On the last event."""
        return Answer.of(self.event["response"]) if is_last(self.event) else None


@dataclass(frozen=True, slots=True)
class Endpoint:
    name: str
    is_ready: bool
    # The caller's.
    level: str
    query_endpoint: str
    tags: dict[str, str]

    @property
    def can_query(self) -> bool:
        return self.level != "CAN_VIEW"


def is_last(event: Event) -> bool:
    return event["type"] in ("response.completed", "response.incomplete")
