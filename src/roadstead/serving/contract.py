"""The JSON Schemas that a version promises its front ends for `custom_inputs` and `custom_outputs`."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from roadstead.core.errors import bad_request
from roadstead.core.items import Json
from roadstead.core.specs import VersionSpec

if TYPE_CHECKING:
    from jsonschema.protocols import Validator


@dataclass(frozen=True, slots=True)
class Contract:
    inputs: "Validator | None"
    outputs: "Validator | None"

    @classmethod
    def of(cls, spec: VersionSpec) -> "Contract":
        return cls(_validator(spec.custom_inputs_schema), _validator(spec.custom_outputs_schema))

    def check_inputs(self, custom_inputs: Json | None) -> None:
        if breach := _breach(self.inputs, custom_inputs, "custom_inputs"):
            raise bad_request(breach, "custom_inputs")

    def breach_in_outputs(self, custom_outputs: Json | None) -> str | None:
        return _breach(self.outputs, custom_outputs, "custom_outputs")


def check_schemas(spec: VersionSpec) -> None:
    for name in ("custom_inputs_schema", "custom_outputs_schema"):
        if (validator := _validator(getattr(spec, name))) is None:
            continue
        from jsonschema import SchemaError

        try:
            validator.check_schema(getattr(spec, name))
        except SchemaError as error:
            raise bad_request(f"`{name}` is not a JSON Schema: {error.message:.300}", name) from None
        for reference in _references(getattr(spec, name)):
            if not _resolves(getattr(spec, name), reference):
                raise bad_request(f"`{name}` refers to {reference:.200}, which is not inside it.", name)


def _validator(schema: Json | None) -> "Validator | None":
    if not schema:
        return None
    # Imported here because most servers have no contract, and it is slow to load.
    from jsonschema import Draft202012Validator, validators
    from referencing import Registry

    # An empty registry, so that a `$ref` never makes the server fetch an address.
    return validators.validator_for(schema, default=Draft202012Validator)(schema, registry=Registry())


def _references(schema: object) -> list[str]:
    if isinstance(schema, list):
        return [reference for entry in schema for reference in _references(entry)]
    if not isinstance(schema, dict):
        return []
    own = [schema["$ref"]] if isinstance(schema.get("$ref"), str) else []
    return own + _references(list(schema.values()))


def _resolves(schema: Json, reference: str) -> bool:
    from referencing import Registry
    from referencing.exceptions import Unresolvable
    from referencing.jsonschema import DRAFT202012

    try:
        Registry().resolver_with_root(DRAFT202012.create_resource(schema)).lookup(reference)
    except Unresolvable:
        return False
    return True


def _breach(validator: "Validator | None", value: Json | None, name: str) -> str | None:
    """The words come from the schema, and never repeat the value."""
    error = next(iter(validator.iter_errors(value or {})), None) if validator else None
    if error is None:
        return None
    names_fields = error.validator in ("required", "additionalProperties")
    rule = error.message if names_fields else f"it must meet `{error.validator}`: {error.validator_value!r}"
    return f"`{name}{error.json_path[1:]:.200}` breaks the endpoint's schema: {rule:.300}."
