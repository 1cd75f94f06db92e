"""What an agent said in one turn, reduced. Every reply and every stored row is made from this."""

from dataclasses import dataclass, field

from roadstead.core.items import Item, Json, is_assistant_message, runs_on, text_of


@dataclass(slots=True)
class Answer:
    items: list[Item] = field(default_factory=list)
    custom_outputs: Json | None = None
    usage: Json | None = None
    finish_reason: str | None = None
    # Whatever else the agent put on its reply.
    fields: Json = field(default_factory=dict)
    # Messages whose final text is not the text that was streamed.
    revised: list[Item] = field(default_factory=list)

    @property
    def text(self) -> str:
        """The last thing that the assistant said."""
        pieces: list[str] = []
        for item in reversed(self.items):
            text = text_of(item) if is_assistant_message(item) else ""
            if pieces and not (text and runs_on(text, pieces[-1])):
                break
            if text:
                pieces.append(text)
        return "".join(reversed(pieces))
