import asyncio

import mlflow


async def talk(messages):
    for text in ("You said ", messages[-1]["content"]):
        await asyncio.sleep(0)
        yield text


mlflow.models.set_model(talk)
