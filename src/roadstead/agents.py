"""`databricks.agents`, for a Roadstead server: change the import, and keep the rest.

The server is the one that ROADSTEAD_URL and ROADSTEAD_TOKEN name, or else the one on this machine.
"""

import sys
import warnings
from dataclasses import dataclass
from enum import StrEnum
from typing import Any

from roadstead import deploying
from roadstead.client import Client, path
from roadstead.core.errors import Code, RoadsteadError
from roadstead.core.items import Json
from roadstead.core.specs import name_from

_OUR_OPTIONS = (
    "workers",
    "max_workers",
    "traffic",
    "custom_inputs_schema",
    "custom_outputs_schema",
    "example",
)
# These concern Databricks' own billing and catalog, or a model that we do not need.
_NOT_NEEDED = {"deploy_feedback_model", "budget_policy_id", "usage_policy_id", "description"}


class PermissionLevel(StrEnum):
    NO_PERMISSIONS = "NO_PERMISSIONS"
    CAN_VIEW = "CAN_VIEW"
    CAN_QUERY = "CAN_QUERY"
    CAN_REVIEW = "CAN_REVIEW"
    CAN_MANAGE = "CAN_MANAGE"


@dataclass(frozen=True, slots=True, kw_only=True)
class Deployment:
    model_name: str
    model_version: str
    endpoint_name: str
    served_entity_name: str
    query_endpoint: str
    endpoint_url: str
    review_app_url: str | None

    @property
    def rag_app_url(self) -> str | None:
        return self.review_app_url


def deploy(
    model_name: str,
    model_version: int | str,
    scale_to_zero: bool = False,
    environment_vars: dict[str, str] | None = None,
    instance_profile_arn: str | None = None,
    tags: dict[str, str] | None = None,
    workload_size: Any = "Small",
    endpoint_name: str | None = None,
    **kwargs: Any,
) -> Deployment:
    """Serve a registered model's version, and wait until it answers.

    The model is fetched with this process's MLflow settings and uploaded. Besides Databricks' arguments this
    takes `workers`, `max_workers`, `traffic`, `custom_inputs_schema`, `custom_outputs_schema`, `example` and
    `wait`. Raises ValueError if the endpoint already serves this version.

    With `gate`, a dataset's name or anything else that `roadstead.evaluate` takes, the version gets its traffic
    only if it reaches `gate_minimums` (by default `{"overall": 0.9}`); otherwise GateFailedError is raised.
    `gate_options` are `roadstead.evaluate`'s, such as `{"judge": "my-model"}`.
    """
    options = {name: kwargs.pop(name) for name in (*_OUR_OPTIONS, "wait") if name in kwargs}
    options["gate"] = _gate(*(kwargs.pop(name, None) for name in ("gate", "gate_minimums", "gate_options")))
    scale_to_zero = kwargs.pop("scale_to_zero_enabled", scale_to_zero)
    if ignored := sorted(kwargs.keys() - _NOT_NEEDED) + ["instance_profile_arn"] * bool(instance_profile_arn):
        warnings.warn(f"Roadstead has no use for {', '.join(ignored)}.", stacklevel=2)
    dashed = model_name.replace(".", "-")
    try:
        endpoint, version = deploying.deploy(
            Client(),
            f"models:/{model_name}/{model_version}",
            progress=lambda line: print(line, file=sys.stderr),
            name=endpoint_name or name_from(f"agents_{dashed}"),
            version_name=f"{name_from(dashed)}_{model_version}" if str(model_version).isdigit() else None,
            tags={str(key): str(value) for key, value in (tags or {}).items()},
            env={name: str(value) for name, value in (environment_vars or {}).items()},
            scale_to_zero=scale_to_zero,
            workload_size=str(getattr(workload_size, "value", workload_size)),
            **options,
        )
    except RoadsteadError as error:
        if error.code is Code.RESOURCE_ALREADY_EXISTS:
            raise ValueError(error.message) from None
        raise
    return _deployment(endpoint, version)


def list_deployments() -> list[Deployment]:
    """Every version of a registered model that an endpoint serves."""
    return [
        _deployment(endpoint, version)
        for endpoint in Client().call("GET", path("endpoints"))
        for version in endpoint["versions"]
        if version["model_name"] and version["state"] != "failed"
    ]


def get_deployments(model_name: str, model_version: int | str | None = None) -> list[Deployment]:
    return [
        deployment
        for deployment in list_deployments()
        if deployment.model_name == model_name
        and model_version in (None, *_spellings(deployment.model_version))
    ]


def delete_deployment(model_name: str, model_version: int | str | None = None) -> None:
    """Stop serving a model, or one version of it. An endpoint that is left empty goes too; its logs stay."""
    client = Client()
    for deployment in _existing(model_name, model_version):
        version = path("endpoints", deployment.endpoint_name, "versions", deployment.served_entity_name)
        if all(other["state"] == "failed" for other in client.call("DELETE", version)["versions"]):
            client.call("DELETE", path("endpoints", deployment.endpoint_name))


def set_permissions(model_name: str, users: list[str], permission_level: PermissionLevel | str) -> None:
    """Give these users or groups one level on every endpoint that serves the model. Others keep theirs."""
    if isinstance(users, str):
        raise TypeError("`users` is a list of names.")
    level = PermissionLevel(permission_level)
    levels = dict.fromkeys(users, None if level is PermissionLevel.NO_PERMISSIONS else level)
    client = Client()
    for endpoint in sorted({deployment.endpoint_name for deployment in _existing(model_name)}):
        client.call("PATCH", path("endpoints", endpoint, "grants"), {"levels": levels})


def set_review_instructions(model_name: str, instructions: str) -> None:
    """The Markdown that reviewers read first, on every endpoint that serves the model."""
    client = Client()
    for endpoint in sorted({deployment.endpoint_name for deployment in _existing(model_name)}):
        client.call("PATCH", path("endpoints", endpoint, "review"), {"instructions": instructions})


def enable_trace_reviews(model_name: str, request_ids: list[str] | None = None) -> str:
    """Put these turns, or else the latest 100, in the queue "Trace review", and return that queue's link.

    Whoever opens the link can read the queued turns.
    """
    if isinstance(request_ids, str):
        raise TypeError("`request_ids` is a list of ids.")
    endpoint, *others = sorted({deployment.endpoint_name for deployment in _existing(model_name)})
    if others:
        raise ValueError(
            f"Several endpoints serve {model_name}. Use `roadstead review queue` with one of them."
        )
    turns = {"latest": 100} if request_ids is None else {"turn_ids": list(request_ids)}
    url: str | None = fill_queue(Client(), endpoint, "Trace review", turns)["url"]
    if url is None:
        raise ValueError(f"The review link is revoked. Make one: roadstead review link {endpoint} --replace")
    return url


def fill_queue(client: Client, endpoint: str, name: str, turns: Json) -> Json:
    """Add turns to the endpoint's review queue of this name, which is made if it is new."""
    queues = path("endpoints", endpoint, "review", "queues")
    found = next((queue for queue in client.call("GET", queues) if queue["name"] == name), None)
    route, body = (f"{queues}/{found['id']}/items", turns) if found else (queues, {"name": name, **turns})
    queue: Json = client.call("POST", route, body)
    return queue


def _gate(data: Any, minimums: dict[str, float] | None, options: Json | None) -> Any:
    if data is None:
        if minimums or options:
            raise ValueError("`gate_minimums` and `gate_options` need a `gate`.")
        return None
    from roadstead.evaluation.gate import Gate

    return Gate(data, minimums or {}, options or {})


def _existing(model_name: str, model_version: int | str | None = None) -> list[Deployment]:
    if not (found := get_deployments(model_name, model_version)):
        which = model_name if model_version is None else f"version {model_version} of {model_name}"
        raise ValueError(f"No endpoint serves {which}.")
    return found


def _spellings(version: str) -> tuple[int | str, ...]:
    return (version, int(version)) if version.isdigit() else (version,)


def _deployment(endpoint: Json, version: Json) -> Deployment:
    return Deployment(
        model_name=version["model_name"],
        model_version=version["model_version"] or "",
        endpoint_name=endpoint["name"],
        served_entity_name=version["name"],
        query_endpoint=endpoint["query_endpoint"],
        endpoint_url=endpoint["query_endpoint"],
        review_app_url=endpoint["review_app_url"],
    )
