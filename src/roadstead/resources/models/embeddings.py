"""Embeddings for the server's own use."""

import time
from dataclasses import replace

from roadstead.auth.principal import Principal
from roadstead.core.answer import Answer
from roadstead.core.errors import bad_request, nonsense
from roadstead.core.ids import new_id
from roadstead.core.items import Json
from roadstead.core.jsonio import dumps
from roadstead.core.levels import Level
from roadstead.serving.services import Services
from roadstead.serving.turn import Turn
from roadstead.wire.base import Heading
from roadstead.wire.model_formats import EMBEDDINGS, WHOLE_REPLY


def _without_vectors(heading: Heading, answer: Answer) -> Json:
    """The index keeps them, so the row need not."""
    return {**EMBEDDINGS.reply(heading, answer), "data": []}


_FORMAT = replace(EMBEDDINGS, reply=_without_vectors)


async def embed(
    services: Services, caller: Principal, model_name: str, texts: list[str]
) -> list[list[float]]:
    endpoint, body = services.fleet.endpoint(model_name), {"input": texts}
    caller.require(Level.CAN_QUERY, endpoint)
    if not endpoint.is_model:
        raise bad_request(f"{model_name} is an agent, and only a model gives embeddings.")
    heading = Heading(new_id(), endpoint.name, int(time.time()), _FORMAT.decode(body))
    turn = Turn(
        heading=heading, format=_FORMAT, caller=caller, endpoint=endpoint, body=dumps(body), origin="index"
    )
    await services.invoker.invoke(turn)
    if turn.error is not None:
        raise turn.error
    try:
        entries = sorted(turn.answer.fields[WHOLE_REPLY]["data"], key=lambda entry: entry.get("index", 0))
        return [entry["embedding"] for entry in entries]
    except (AttributeError, KeyError, TypeError) as error:
        raise nonsense(f"{model_name} gave no embeddings: {error!r}") from error
