"""Puts the judges' questions to a language model behind an OpenAI-compatible URL."""

import asyncio
from collections.abc import Sequence
from typing import Any
from urllib.parse import urlsplit

from roadstead.core.errors import bad_request, not_found
from roadstead.core.items import Json, part_text
from roadstead.discovery import NoServerError, find_server
from roadstead.evaluation import prompts
from roadstead.evaluation.cache import Cache
from roadstead.evaluation.options import Options
from roadstead.evaluation.remote import Remote, Reply, UnreachableError
from roadstead.evaluation.values import digest
from roadstead.evaluation.verdict import Verdict

_TIMEOUT_SECONDS = 300
_READINGS = 3
_SCHEMA = {
    "type": "object",
    "properties": {"rationale": {"type": "string"}, "result": {"type": "string", "enum": ["yes", "no"]}},
    "required": ["rationale", "result"],
    "additionalProperties": False,
}
_STRUCTURED = {"type": "json_schema", "json_schema": {"name": "verdict", "strict": True, "schema": _SCHEMA}}
# Tried in turn, since some models refuse a schema and some a temperature.
_PARAMETERS: list[Json] = [{"temperature": 0, "response_format": _STRUCTURED}, {"temperature": 0}, {}]


class ModelPanel:
    def __init__(self, remote: Remote, model: str, identity: object, cache: Cache) -> None:
        self._remote = remote
        self._model = model
        self._cache = cache
        self._scope = digest(remote.url, model, identity, prompts.SYSTEM)
        self._accepted = 0
        self._asking: dict[str, asyncio.Task[Verdict]] = {}

    @classmethod
    async def open(cls, options: Options, cache: Cache) -> "ModelPanel":
        is_url = "://" in options.judge
        url, token = options.judge if is_url else options.judge_url, options.judge_key
        is_resource = not url
        if not url:
            try:
                server, token = find_server(options.url, options.token)
            except NoServerError as error:
                raise NoServerError(f"The judge {options.judge} needs a server or a URL. {error}") from error
            url = f"{server}/v1"
        parts = urlsplit(url)
        if parts.scheme not in ("http", "https") or not parts.hostname or parts.username or parts.query:
            raise bad_request(
                "The judge's URL must be like https://host/v1. Its key goes in ROADSTEAD_JUDGE_KEY."
            )
        base = url.rstrip("/").removesuffix("/chat/completions")
        remote = Remote(base, token, concurrency=options.concurrency, timeout=_TIMEOUT_SECONDS)
        try:
            if is_url:
                return cls(remote, await _only_model(remote), None, cache)
            return cls(remote, options.judge, is_resource and await _resource(remote, options.judge), cache)
        except BaseException:
            await remote.aclose()
            raise

    async def close(self) -> None:
        for task in self._asking.values():
            task.cancel()
        await self._remote.aclose()

    async def ask(self, judge: str, subject: Any, history: Sequence[Json]) -> Verdict:
        verdicts = []
        for prompt in prompts.questions(judge, subject, history):
            verdicts.append(await self._once(prompt))
            if verdicts[-1].status == "yes":
                return verdicts[-1]
        return next((verdict for verdict in verdicts if verdict.status == "error"), verdicts[0])

    async def _once(self, prompt: str) -> Verdict:
        """Rows that ask the same question share one call."""
        key = digest(prompt)
        if verdict := self._cache.get(self._scope, key, Verdict):
            return verdict
        if key not in self._asking:
            self._asking[key] = asyncio.create_task(self._ask_and_keep(key, prompt))
        return await asyncio.shield(self._asking[key])

    async def _ask_and_keep(self, key: str, prompt: str) -> Verdict:
        try:
            verdict = await self._verdict(prompt)
        except UnreachableError as error:
            return Verdict("error", f"The judge gave {error}")
        finally:
            del self._asking[key]
        if verdict.status != "error":
            self._cache.put(self._scope, key, verdict)
        return verdict

    async def _verdict(self, prompt: str) -> Verdict:
        for reading in range(_READINGS):
            # At a temperature of 0 the very same question would get the very same reply.
            reply = await self._complete(prompt + f"\n\n{prompts.FORMAT}" * reading)
            if reply.status != 200:
                return Verdict("error", f"The judge answered with the {reply.problem}")
            text = _content(reply)
            if verdict := prompts.read_verdict(text, prompt):
                return verdict
        return Verdict("error", f"The judge's reply held no verdict: {text!r:.300}")

    async def _complete(self, prompt: str) -> Reply:
        messages = [{"role": "system", "content": prompts.SYSTEM}, {"role": "user", "content": prompt}]
        for choice in range(self._accepted, len(_PARAMETERS)):
            body = {"model": self._model, "messages": messages, **_PARAMETERS[choice]}
            reply = await self._remote.call("POST", "/chat/completions", body, repeatable=True)
            if reply.status == 200:
                self._accepted = max(self._accepted, choice)
            if reply.status not in (400, 422):
                break
        return reply


def _content(reply: Reply) -> str:
    try:
        content = reply.json()["choices"][0]["message"]["content"]
        return content if isinstance(content, str) else "".join(map(part_text, content))
    except (ValueError, LookupError, TypeError, AttributeError):
        return ""


async def _models(remote: Remote) -> dict[str, Any]:
    listed = await remote.fetch("/models")
    try:
        return {str(model["id"]): model.get("created") for model in listed["data"]}
    except (LookupError, TypeError) as error:
        raise bad_request(f"{remote.url}/models gives no list of models.") from error


async def _only_model(remote: Remote) -> str:
    names = list(await _models(remote))
    if len(names) != 1:
        raise bad_request(
            f"{remote.url} has {len(names)} models ({', '.join(names):.200}). "
            "Name one as the judge, and give this as the judge's URL."
        )
    return names[0]


async def _resource(remote: Remote, name: str) -> object:
    """What tells this model from an earlier one of the same name."""
    models = await _models(remote)
    if name not in models:
        raise not_found(
            f"The server has no model named {name} that you may query. See `roadstead model add`."
        )
    return models[name]
