from pathlib import Path

from roadstead.serving.settings import Settings


def test_every_setting_is_documented():
    page = (Path(__file__).parents[2] / "docs" / "operations.md").read_text()
    assert [name for name in Settings.model_fields if f"`ROADSTEAD_{name.upper()}`" not in page] == []
