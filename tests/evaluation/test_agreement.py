import random

import pytest

from roadstead.evaluation.agreement import Rating, agreement, agreement_by_source


def ratings(passed, missed, let_through, failed, **details):
    counts = {("yes", "yes"): passed, ("yes", "no"): missed, ("no", "yes"): let_through, ("no", "no"): failed}
    return [Rating(*labels, **details) for labels, count in counts.items() for _ in range(count)]


def width(estimate):
    return estimate.high - estimate.low


def test_a_table_worked_by_hand():
    found = agreement(ratings(20, 5, 10, 15))
    assert (found.scored, found.false_failures, found.false_passes) == (50, 5, 10)
    assert found.kappa.value == pytest.approx((0.7 - 0.5) / (1 - 0.5))
    assert found.balanced_accuracy.value == pytest.approx((20 / 25 + 15 / 25) / 2)


def test_a_judge_that_always_passes_is_no_better_than_chance():
    found = agreement(ratings(90, 0, 10, 0))
    assert (found.kappa.value, found.balanced_accuracy.value) == (0, 0.5)


def test_unscored_and_failed_cases_are_counted_apart():
    found = agreement([*ratings(3, 0, 0, 3), Rating("no", "not_scored"), *[Rating("yes", "error")] * 2])
    assert (found.scored, found.not_scored, found.errors, found.kappa.value) == (6, 1, 2, 1)


@pytest.mark.parametrize("given", [[], ratings(5, 2, 0, 0), [Rating("yes", "error"), Rating("no", "no")]])
def test_there_is_no_estimate_without_both_labels(given):
    found = agreement(given)
    assert (found.kappa, found.balanced_accuracy) == (None, None)


def test_the_interval_holds_the_true_value_about_as_often_as_it_claims():
    chance = random.Random(0)
    population = ratings(4, 1, 1, 4)
    estimates = [agreement(chance.choices(population, k=200)).kappa for _ in range(200)]
    assert 180 <= sum(found.low <= 0.6 <= found.high for found in estimates) <= 198


def test_copies_within_a_group_do_not_narrow_the_interval():
    once = ratings(20, 5, 5, 20)
    grouped = [Rating(r.human, r.judge, group=str(number)) for number, r in enumerate(once)] * 10
    assert width(agreement(grouped).kappa) == pytest.approx(width(agreement(once).kappa))
    assert width(agreement(once * 10).kappa) < width(agreement(once).kappa) / 2


def test_sources_are_measured_apart():
    found = agreement_by_source(ratings(0, 5, 5, 0, source="b") + ratings(5, 0, 0, 5, source="a"))
    assert [(source, result.kappa.value) for source, result in found.items()] == [("a", 1), ("b", -1)]


def test_an_unknown_human_label_is_refused():
    with pytest.raises(ValueError, match="'maybe'"):
        agreement([Rating("maybe", "yes")])
