import jsonschema
import pytest

from tests.deploy.agents import ask, deploy, write_json

INPUTS = {
    "type": "object",
    "properties": {"region": {"$ref": "#/$defs/region"}},
    "required": ["region"],
    "$defs": {"region": {"enum": ["north", "south"]}},
    "examples": [{"region": "north"}],
}
OUTPUTS = {"type": "object", "properties": {"citations": {"type": "array"}}, "required": ["citations"]}
NORTH = {"region": "north"}


@pytest.fixture(scope="module")
def promised(server, tmp_path_factory):
    folder = tmp_path_factory.mktemp("contract")
    inputs, outputs = write_json(folder / "in.json", INPUTS), write_json(folder / "out.json", OUTPUTS)
    options = ("--inputs-schema", inputs, "--outputs-schema", outputs)
    deploy(server, folder, "promised", "kept", *options, outputs={"citations": []})
    return server


@pytest.mark.parametrize(
    ("given", "cause"), [(None, "'region' is a required"), ({"region": "mars"}, "custom_inputs.region")]
)
def test_bad_inputs_get_a_400_that_names_the_field(promised, given, cause):
    response = promised.invoke("promised", {"input": "?", "custom_inputs": given})
    assert response.status_code == 400
    assert cause in response.json()["message"]
    assert "mars" not in response.text


def test_outputs_that_break_the_schema_are_delivered_and_flagged(promised):
    reply = promised.invoke(
        "promised", {"input": "?", "custom_inputs": {**NORTH, "outputs": {"citations": 1}}}
    ).json()
    row = promised.row("promised", reply["id"])
    assert (reply["custom_outputs"], row["status_code"], row["flags"]) == (
        {"citations": 1},
        200,
        "outputs_break_schema",
    )
    assert "custom_outputs.citations" in row["error"]


def test_a_version_that_drops_the_promised_outputs_from_its_stream_is_refused(promised, tmp_path):
    done = deploy(
        promised, tmp_path, "promised", "lax", outputs={"citations": []}, stream_extras="{}", check=False
    )
    assert "streamed answer" in done.stderr
    assert "'citations' is a required" in done.stderr
    assert ask(promised, "promised", custom_inputs=NORTH) == "kept"


def test_the_endpoints_openapi_holds_the_schemas(promised):
    document = promised.http.get("/api/2.0/serving-endpoints/promised/openapi").json()
    validator = jsonschema.Draft202012Validator({**document, "$ref": "#/components/schemas/ResponsesRequest"})
    assert validator.is_valid({"input": "?", "custom_inputs": NORTH})
    assert not validator.is_valid({"input": "?", "custom_inputs": {"region": "mars"}})
    assert document["components"]["schemas"]["CustomOutputs"] == OUTPUTS


@pytest.mark.parametrize(
    ("schema", "cause"), [({"type": "thing"}, "not a JSON Schema"), ({"$ref": "other.json"}, "not inside")]
)
def test_a_schema_that_cannot_be_used_is_refused(server, tmp_path, schema, cause):
    options = ("--inputs-schema", write_json(tmp_path / "schema.json", schema))
    assert cause in deploy(server, tmp_path, "unusable", "x", *options, check=False).stderr
