"""A model's service that answers at once, with 200 tokens. Run it with its port."""

import asyncio
import json
import sys

import uvloop

from benchmarks.agents.texts import TOKENS


def event(delta, finish_reason=None):
    choice = {"index": 0, "delta": delta, "finish_reason": finish_reason}
    return f"data: {json.dumps({'id': 'c', 'object': 'chat.completion.chunk', 'choices': [choice]})}\n\n".encode()


FIRST, *REST = [*(event({"content": token}) for token in TOKENS), event({}, "stop"), b"data: [DONE]\n\n"]
HEAD = b"HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\ncontent-length: %d\r\n\r\n" % len(
    b"".join([FIRST, *REST])
)


async def answer(reader, writer):
    while not reader.at_eof():
        try:
            head = await reader.readuntil(b"\r\n\r\n")
        except asyncio.IncompleteReadError:
            break
        await reader.readexactly(int(head.lower().partition(b"content-length: ")[2].partition(b"\r")[0]))
        writer.write(HEAD + FIRST)
        # As with a real model, the first token travels alone.
        await asyncio.sleep(0.005)
        writer.write(b"".join(REST))


async def main(port):
    await (await asyncio.start_server(answer, "127.0.0.1", port)).serve_forever()


if __name__ == "__main__":
    uvloop.run(main(int(sys.argv[1])))
