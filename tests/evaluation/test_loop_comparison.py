"""The paired interval, and the judges that the server offers."""

import random
from typing import get_args

import pytest

from roadstead.evaluation.comparison import paired_interval
from roadstead.evaluation.judges import BUILT_IN_NAMES
from roadstead.evaluation.loop.judging import BuiltInJudge


def test_few_rows_prove_nothing_and_many_do():
    assert paired_interval([(0, 1)] * 3)[0] < 0 < paired_interval([(0, 1)] * 10)[0]
    low, high = paired_interval([(1, 1)] * 20)
    assert low == -high < 0


@pytest.mark.parametrize(("rows", "gain", "loss"), [(10, 0.2, 0.05), (30, 0.02, 0.1), (200, 0.1, 0.1)])
def test_the_interval_holds_the_true_change_about_as_often_as_it_says(rows, gain, loss):
    rng = random.Random(rows)
    samples = (
        rng.choices([(0, 1), (1, 0), (1, 1)], [gain, loss, 1 - gain - loss], k=rows) for _ in range(500)
    )
    assert sum(low <= gain - loss <= high for low, high in map(paired_interval, samples)) >= 465


def test_the_server_offers_every_built_in_judge():
    assert {*get_args(BuiltInJudge), "global_guideline_adherence"} == set(BUILT_IN_NAMES)
