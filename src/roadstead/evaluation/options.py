"""How an evaluation is run."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from roadstead.core.errors import bad_request

LOCAL = "local"
_MOST_AT_ONCE = 1000


@dataclass(frozen=True, slots=True, kw_only=True)
class Options:
    # `local`, the name of a model, or the URL of a server that has one model. By default `judge_url`, or local.
    judge: str = field(default_factory=lambda: os.environ.get("ROADSTEAD_JUDGE", ""))
    # Where that model is, if it is not a model resource of the Roadstead server.
    judge_url: str | None = field(default_factory=lambda: os.environ.get("ROADSTEAD_JUDGE_URL"))
    judge_key: str | None = field(default_factory=lambda: os.environ.get("ROADSTEAD_JUDGE_KEY"), repr=False)
    # The built-in judges to run. None means all.
    metrics: Sequence[str] | None = None
    global_guidelines: Sequence[str] | Mapping[str, Sequence[str] | str] = ()
    # Functions and MLflow scorers.
    scorers: Sequence[Any] = ()
    # Questions for the judge's model, by name.
    prompts: Mapping[str, str] = field(default_factory=dict)
    concurrency: int = 64
    agent_concurrency: int = 10
    cache: bool = True
    # The Roadstead server and a token for it. By default they are found as any client finds them.
    url: str | None = None
    token: str | None = field(default=None, repr=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "judge", self.judge or self.judge_url or LOCAL)
        for name in ("concurrency", "agent_concurrency"):
            if not 1 <= getattr(self, name) <= _MOST_AT_ONCE:
                raise bad_request(f"`{name}` must be from 1 to {_MOST_AT_ONCE}.")
