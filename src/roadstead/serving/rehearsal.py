"""Before a version that has a contract takes traffic, it answers an example, whole and as a stream."""

import time

from roadstead.auth.principal import Principal
from roadstead.core.errors import Code, RoadsteadError
from roadstead.core.ids import new_id
from roadstead.core.items import Json
from roadstead.core.jsonio import dumps
from roadstead.serving.invoke import Invoker
from roadstead.serving.turn import REHEARSAL, Turn
from roadstead.store.catalog import Endpoint, Version
from roadstead.wire.base import Heading
from roadstead.wire.chat_agent import CHAT_AGENT
from roadstead.wire.responses import RESPONSES


async def rehearse(
    invoker: Invoker, endpoint: Endpoint, version: Version, logged_example: Json | None
) -> None:
    """Raises if the version is to be refused."""
    spec = version.spec
    if not spec.custom_outputs_schema:
        return
    body = dict(spec.example or logged_example or {})
    if "messages" not in body:
        body.setdefault("input", "Hello!")
    if examples := (spec.custom_inputs_schema or {}).get("examples"):
        body.setdefault("custom_inputs", examples[0])
    wire_format = CHAT_AGENT if "messages" in body else RESPONSES
    for stream in (False, True):
        body["stream"] = stream
        turn = Turn(
            heading=Heading(new_id(), endpoint.name, int(time.time()), wire_format.decode(body)),
            format=wire_format,
            caller=Principal("", version.creator, False, {}),
            endpoint=endpoint,
            version=version,
            body=dumps(body),
            origin=REHEARSAL,
        )
        await invoker.invoke(turn)
        if turn.error is not None:
            cause = turn.error.detail or turn.error.message
            raise RoadsteadError(
                Code.AGENT_FAILED, f"The example request failed (--example gives another): {cause}"
            )
        if breach := turn.remark:
            way = "streamed answer" if stream else "answer"
            raise RoadsteadError(Code.AGENT_FAILED, f"In its {way} to the example request, {breach}")
