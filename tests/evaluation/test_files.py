"""Files in and out."""

import csv
import json

import openpyxl
import pandas as pd
import pytest
import yaml

from roadstead.core.errors import RoadsteadError
from roadstead.evaluation.cases import cases_from
from roadstead.evaluation.files import parse_rows, read_rows

ROWS = [
    {"request": "Fee, in €?", "response": 'It is "12".\nDaily.', "expected_facts": ["12", "daily"]},
    {"request": "Code?", "response": "007", "expected_response": "007"},
    {
        "request": "Dogs?",
        "response": "no",
        "expected_response": "NA",
        "retrieved_context": [{"content": "No."}],
    },
]
FRAME = pd.DataFrame(ROWS)
WRITERS = {
    "a.jsonl": lambda path: FRAME.to_json(path, orient="records", lines=True),
    "records.json": lambda path: path.write_text(json.dumps(ROWS)),
    "columns.json": FRAME.to_json,
    "a.csv": lambda path: FRAME.to_csv(path, index=False),
    "excel.csv": lambda path: FRAME.to_csv(path, sep=";", encoding="utf-8-sig", lineterminator="\r\n"),
    "a.xlsx": lambda path: FRAME.to_excel(path, index=False, startrow=2),
    "a.parquet": FRAME.to_parquet,
    "a.yaml": lambda path: path.write_text(yaml.safe_dump(ROWS).replace("'", "")),
}


@pytest.mark.parametrize("name", WRITERS)
def test_every_kind_of_file_gives_the_same_cases(name, tmp_path):
    WRITERS[name](tmp_path / name)
    assert cases_from(read_rows(tmp_path / name)) == cases_from(ROWS)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", "request\ncafé".encode("cp1252"), "not UTF-8"),
        ("a.csv", b"text,reply\na,b", "no header"),
        ("a.csv", b'request,response\n"a,b\nc,d', "quotation mark"),
        ("a.csv", b"request,Request\na,b", "two columns"),
        ("a.xlsx", b"request", "not an .xlsx"),
        ("a.parquet", b"request", "cannot be read"),
        ("a.json", b"[{", "cannot be read"),
        ("a.jsonl", b"[\n{}\n]", "a JSON array"),
        ("a.txt", b"", "endings"),
    ],
)
def test_an_unreadable_file_is_refused_with_its_cause(name, content, message):
    with pytest.raises(RoadsteadError, match=message):
        parse_rows(content, name)


def test_a_broken_line_costs_only_its_row():
    cases = cases_from(parse_rows(b'{"request": "a"}\n{"request\n\n{"request": "b"}', "a.jsonl"))
    assert [case.question or case.problem[:6] for case in cases] == ["a", "Line 2", "b"]


@pytest.mark.parametrize(
    ("name", "content"),
    [("a.csv", b"```csv\nrequest\nFee?\n```\n"), ("a.jsonl", b'```\n# Fees\n{"request": "Fee?"},\n```')],
)
def test_fences_and_comments_are_not_rows(name, content):
    assert parse_rows(content, name) == [{"request": "Fee?"}]


def test_exported_cells_are_never_formulas(evaluate, tmp_path):
    texts = ["=1+1", "+1", "-1", "@SUM(A1)", " =1", "\t=1", "=\x00"]
    result = evaluate(
        [{"request": "Sum?", "response": text, "=own": -1} for text in texts], metrics=["safety"]
    )
    result.save(tmp_path / "out.csv")
    result.save(tmp_path / "out.xlsx")

    with (tmp_path / "out.csv").open(encoding="utf-8-sig", newline="") as file:
        assert [(row["response"], row["'=own"]) for row in csv.DictReader(file)] == [
            (f"'{t}", "-1") for t in texts
        ]
    sheet = openpyxl.load_workbook(tmp_path / "out.xlsx").active
    assert "f" not in {cell.data_type for row in sheet.rows for cell in row}
    assert sheet["C2"].value == "=1+1"


@pytest.mark.parametrize("name", ["out.jsonl", "out.json", "out.csv", "out.xlsx"])
def test_results_can_be_evaluated_again(name, evaluate, judge, tmp_path):
    first = evaluate([*ROWS, {"request": "List?", "response": "- one", "expected_response": "-1"}])
    first.save(tmp_path / name)
    asked = len(judge.prompts)

    assert evaluate(tmp_path / name).metrics == first.metrics
    assert len(judge.prompts) == asked
