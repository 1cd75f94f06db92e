"""What a release stored opens, whole, in this version. The keys and tokens in these folders guard nothing else."""

import json
import shutil
from pathlib import Path

import pytest

from tests.support.server import Server

RELEASES = sorted(path.parent for path in Path(__file__).parent.glob("*/facts.json"))


def test_there_is_a_release():
    assert "0.1.0" in [release.name for release in RELEASES]


@pytest.mark.parametrize("release", RELEASES, ids=lambda release: release.name)
def test_its_data_folder_opens(release, tmp_path):
    facts = json.loads((release / "facts.json").read_text())
    shutil.copytree(release / "data", tmp_path / "data")
    with Server(tmp_path) as server:
        for view, rows in facts["views"].items():
            found = server.sql(f"SELECT {', '.join(rows[0])} FROM {view}")
            assert sorted(found, key=str) == sorted(rows, key=str)
        link = server.http.get("/api/v1/endpoints/helper").json()["review_app_url"]
        assert link == server.url + facts["review_link"]
        assert "At noon on Monday." in exported(server, "dataset", "export", "helper", "reviewed")
        assert "Hallo 0 High water" in exported(server, "runs", "show", "helper", 1, "--out")

        # These need the token, the grant, the bundle, the sealed variable, the index and the histories.
        ask = server.openai(facts["token"]).responses.create
        answer = ask(model="helper", input="water falcon", previous_response_id=facts["response"])
        assert answer.output_text == "Hallo 4 High water is at noon."
        assert server.row("helper", answer.id)["request"] == "water [MASKED]"
        server.cli("rollback", "helper")
        answer = ask(model="helper", input="water", conversation=facts["conversation"])
        assert answer.output_text == "Ahoy 2 High water is at noon."


def exported(server, *command):
    server.cli(*command, "out.jsonl")
    return (server.folder / "out.jsonl").read_text()
