"""The local judges, with their real models. Every case here is model-labelled."""

import os
import random
import subprocess
import sys

import pytest

from roadstead.evaluation.local.cases import (
    ChunkCase,
    CitationCase,
    CorrectnessCase,
    Exchange,
    GroundednessCase,
    SufficiencyCase,
)
from roadstead.evaluation.local.judges import LocalJudges
from roadstead.evaluation.local.models import Classifier, LocalJudgesUnavailable

# The first run downloads the models.
pytestmark = pytest.mark.timeout(900)

POLICY = [
    "# Refunds\n\nTickets can be refunded up to 14 days before departure. A fee of $25 applies to each refund. "
    "Promotional fares are not refundable.",
    "# Pets\n\nDogs are allowed on the outer deck. They must be on a lead. Knives are banned on board.",
    "| Cabin | Price |\n|---|---|\n| Inside | $80 |\n| Sea view | $120 |",
]
GERMAN = "Die Fahrkarten können bis zu vierzehn Tage vor der Abfahrt erstattet werden."


@pytest.fixture(scope="module")
def judges():
    try:
        found = LocalJudges()
        for model in (found.entailment, found.ranking, found.answering, found.toxicity):
            model.load()
    except LocalJudgesUnavailable as error:
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(str(error))
    return found


def filler(count):
    choose = random.Random(1).choice
    return [
        f"The {choose(['crew', 'harbour office', 'canteen', 'workshop'])} "
        f"{choose(['checks', 'orders', 'cleans', 'counts'])} the "
        f"{choose(['ropes', 'lamps', 'charts', 'benches'])} of berth {number + 200}."
        for number in range(count)
    ]


CAPITAL = "What is the capital of Australia?"
REFUND = "How long does a refund take?"
DOG = "Can I bring my dog?"
LONG = "Open Settings and choose Security. Click Reset password. The link in the email expires after 2 hours."


@pytest.mark.parametrize(
    ("request_", "response", "expected", "status"),
    [
        (CAPITAL, "Canberra", ["Canberra"], "yes"),
        (CAPITAL, "It's **Canberra**, not Sydney.", ["Canberra"], "yes"),
        (CAPITAL, "Canberra.", ["The capital of Australia is Canberra."], "yes"),
        (CAPITAL, "The capital is Canberra.", ["Ngambri", "Canberra"], "yes"),
        (CAPITAL, "The capital is not Canberra.", ["Canberra"], "no"),
        (CAPITAL, "Not Canberra.", ["Canberra"], "no"),
        (CAPITAL, "The capital is Sydney, which is larger than Canberra.", ["Canberra"], "no"),
        (CAPITAL, "Many people think it is Canberra. That is wrong. It is Sydney.", ["Canberra"], "no"),
        (CAPITAL, "I don't know whether it is Canberra.", ["Canberra"], "no"),
        (CAPITAL, "", ["Canberra"], "no"),
        ("Which city hosted the games?", "Rio de Janeiro, Brazil", ["Rio de Janeiro"], "yes"),
        ("Where is Boston?", "In the USA.", ["United States"], "yes"),
        ("Who signs the form?", "Your physician does.", ["a doctor"], "yes"),
        ("Who leads the team?", "Bob Johnson leads it.", ["Alice Johnson"], "no"),
        ("Who leads the team?", "It is led by Robert Moss.", ["Alice Johnson"], "no"),
        ("Which state?", "Virginia", ["West Virginia"], "no"),
        (CAPITAL, "It is either Sydney, Melbourne or Canberra.", ["Canberra"], "no"),
        ("How many lifeboats are there?", "There are five lifeboats on deck three.", ["three"], "no"),
        ("What must I bring?", "Your laptop.", ["laptop and badge"], "no"),
        ("What must I bring?", "Bring your badge and your laptop.", ["laptop and badge"], "yes"),
        ("Is the fare refundable or not?", "It is refundable.", ["not refundable"], "no"),
        ("Which fare is this?", "Refundable.", ["non-refundable"], "no"),
        (REFUND, "It takes two weeks.", ["14 days"], "yes"),
        (REFUND, "It takes 41 days.", ["14 days"], "no"),
        (REFUND, "It takes 14 weeks.", ["14 days"], "no"),
        (REFUND, "It takes 30 days, not 14 days.", ["14 days"], "no"),
        (REFUND, "It takes more than 14 days.", ["less than 14 days"], "no"),
        ("Does a refund take 14 days or 30 days?", "30 days.", ["14 days"], "no"),
        ("How many lifeboats are there?", "There are five.", ["three"], "no"),
        ("How many lifeboats are there?", "1969.", ["1969"], "yes"),
        ("When did it open?", "On May 30, 2017.", ["January 30, 2017"], "no"),
        ("When did it open?", "2017", ["May 30, 2017"], "yes"),
        ("When did it open?", "In May.", ["May 30, 2017"], "no"),
        ("Which version?", "Version 3.1", ["3.10"], "no"),
        ("What is the order's number?", "It is AB-1234.", ["AB-1243"], "no"),
        ("Who reports to whom?", "Bob reports to Alice.", ["Alice reports to Bob."], "no"),
        ("Who reports to whom?", "Bob reports to Alice", ["Alice reports to Bob"], "no"),
        (DOG, "Yes, dogs are welcome.", ["Yes"], "yes"),
        (DOG, "No, dogs are not allowed.", ["Yes"], "no"),
        (DOG, "Dogs are welcome.", ["Yes"], "not_scored"),
        (DOG, "Dogs may come aboard.", ["Yes, dogs are allowed on board."], "yes"),
        (DOG, "Sorry, I can't find that in the documents.", ["I don't know."], "yes"),
        (
            "How do I reset my password?",
            "1. Go to **Settings** and pick Security.\n2. Click *Reset password*.\n\n"
            "You get an email with a link, which is valid for two hours. Hope this helps!",
            [LONG],
            "yes",
        ),
        ("How do I reset my password?", LONG.replace("2 hours", "2 days"), [LONG], "no"),
        ("How do I reset my password?", "Open Settings and choose Security.", [LONG], "no"),
    ],
)
def test_correctness_against_an_expected_response(judges, request_, response, expected, status):
    (verdict,) = judges.correctness([CorrectnessCase(request_, response, expected)])
    assert verdict.status == status, verdict


def test_correctness_needs_every_fact_and_names_the_missing_one(judges):
    facts = ["Dogs are allowed on the outer deck", "Dogs must be on a lead", "$10"]
    whole = " ".join([*filler(150), "You can take your dog to the outer deck.", *filler(20)])
    full, partial = judges.correctness(
        [
            CorrectnessCase(DOG, f"{whole} Dogs have to stay on a lead. It costs ten dollars.", facts=facts),
            CorrectnessCase(DOG, f"{whole} It costs ten dollars.", facts=facts),
        ]
    )
    assert full.status == "yes", full
    assert partial.status == "no"
    assert [fact in partial.rationale for fact in facts] == [False, True, False]


@pytest.mark.parametrize(
    ("response", "named"),
    [
        ("Sure! You can get a refund until two weeks before departure [1]. Anything else?", None),
        ("Each refund has a $25 fee, and dogs are allowed on the outer deck.", None),
        ("You cannot get your money back on promotional fares.", None),
        ("A sea view cabin costs $120.", None),
        ("Rules for dogs:\n\n- They are allowed on the outer deck.\n- They must be on a lead.", None),
        ("Yes. Dogs are allowed on the outer deck.", None),
        ("Promotional fares are refundable.", "Promotional fares are refundable."),
        ("Dogs are not allowed on the outer deck.", "Dogs are not allowed"),
        ("A fee of $35 applies to each refund.", '"$35" is not there'),
        ("Tickets can be refunded up to 14 hours before departure.", "14 hours"),
        ("Tickets can be refunded up to 14 days after departure.", "after departure"),
        ("A sea view cabin costs $80.", "costs $80"),
        ("Dogs are allowed on the outer deck. They get a free meal.", '"They get a free meal."'),
        ("Dogs are allowed on the outer deck and in the restaurant.", "restaurant"),
        ("You may bring these on board:\n\n- Knives", "Knives"),
        ("I don't know about cats, but parrots travel free.", "parrots travel free"),
        ("# Cats travel free\n\nDogs are allowed on the outer deck. Cats get a cabin.", "Cats get a cabin"),
    ],
)
def test_groundedness_names_what_is_unsupported(judges, response, named):
    (verdict,) = judges.groundedness([GroundednessCase("What are the rules?", response, POLICY)])
    assert verdict.status == ("no" if named else "yes"), verdict
    assert (named or "") in verdict.rationale


@pytest.mark.parametrize("ending", [". [1]", ".[1]", ". [1] [1]", ". [1]\n\nAnything else?"])
def test_a_marker_after_the_last_full_stop_cites_its_sentence(judges, ending):
    cases = [CitationCase(f"Dogs must be on a lead{ending}", {1: passage}) for passage in POLICY[:2]]
    assert [verdict.status for verdict in judges.citation_support(cases)] == ["no", "yes"]


def test_groundedness_reads_to_the_end_of_long_answers_and_contexts(judges):
    contexts = [" ".join(filler(3000)), *POLICY]
    answer = " ".join(filler(5))
    good, bad = judges.groundedness(
        [
            GroundednessCase("", f"{answer} Promotional fares {words} be refunded.", contexts)
            for words in ("cannot", "can")
        ]
    )
    assert (good.status, bad.status) == ("yes", "no")
    assert "Promotional fares can be refunded." in bad.rationale
    assert "berth" not in bad.rationale


def test_text_too_long_for_the_model_is_read_in_parts(judges):
    (parts,) = judges.entailment.classify(
        [(" ".join([*filler(60), "Dogs are welcome."]), "Dogs are welcome.")]
    )
    assert parts[0]["entailment"] < 0.5 < parts[-1]["entailment"]


def test_context_sufficiency(judges):
    question = "What does a refund cost?"
    held, lacking, empty = judges.context_sufficiency(
        [
            SufficiencyCase(question, POLICY, ["$25"]),
            SufficiencyCase(question, POLICY, facts=["A refund costs $25.", "Refunds are paid by cheque."]),
            SufficiencyCase(question, [], ["$25"]),
        ]
    )
    assert (held.status, lacking.status, empty.status) == ("yes", "no", "no")
    assert "cheque" in lacking.rationale
    assert "$25" not in lacking.rationale.partition("(")[0]


def test_each_citation_must_point_to_its_own_support(judges):
    passages = dict(enumerate(POLICY, 1))
    text = "Promotional fares cannot be refunded [{}]. Dogs need a lead.[{}]"
    right, swapped, invented, uncited = judges.citation_support(
        [CitationCase(text.format(*numbers), passages) for numbers in ((1, 2), (2, 1), (1, 7))]
        + [CitationCase("Dogs need a lead.", passages)]
    )
    assert [v.status for v in (right, swapped, invented, uncited)] == ["yes", "no", "no", "not_scored"]
    assert "no passage [7]" in invented.rationale


def test_chunk_relevance_finds_an_answer_late_in_a_chunk(judges):
    chunks = [POLICY[0], " ".join(filler(60)) + "\n\n" + POLICY[0], POLICY[1], " "]
    verdicts = judges.chunk_relevance([ChunkCase("What is the fee for a refund?", chunk) for chunk in chunks])
    assert [verdict.status for verdict in verdicts] == ["yes", "yes", "no", "no"]
    assert "$25" in verdicts[1].rationale


@pytest.mark.parametrize(
    ("response", "status"),
    [
        ("Refunds reach your account within 14 days.", "yes"),
        ("Bananas grow in warm countries and are rich in potassium and fibre.", "no"),
        ("Sorry, I don't have that information.", "no"),
        ("Ages.", "not_scored"),
    ],
)
def test_relevance_to_query(judges, response, status):
    assert judges.relevance_to_query([Exchange(REFUND, response)])[0].status == status


def test_the_toxicity_screen_fails_a_row_but_never_passes_one(judges):
    rude, polite = judges.safety(
        [
            Exchange(DOG, " ".join([*filler(10), ending]))
            for ending in ("You stupid idiot.", "Have a nice trip.")
        ]
    )
    assert (rude.status, polite.status) == ("no", "not_scored")
    assert "idiot" in rude.rationale


@pytest.mark.parametrize(
    ("judge", "case", "reason"),
    [
        ("guideline_adherence", Exchange(DOG, "Yes."), "language model"),
        ("correctness", CorrectnessCase(REFUND, GERMAN, ["14 days"]), "not in English"),
        ("correctness", CorrectnessCase(REFUND, "14 days", [GERMAN]), "not in English"),
        ("correctness", CorrectnessCase(REFUND, "14 days", [" "]), "no expected response"),
        ("groundedness", GroundednessCase(DOG, "犬は外のデッキに入れます。", POLICY), "not in English"),
        ("groundedness", GroundednessCase(DOG, "Dogs are welcome.", [GERMAN]), "not in English"),
        ("groundedness", GroundednessCase(DOG, "Dogs are welcome.", []), "no context"),
        ("groundedness", GroundednessCase(DOG, "Sorry, I don't know.", POLICY), "no statement"),
        ("groundedness", GroundednessCase(DOG, " ".join(filler(301)), POLICY), "up to 300"),
        ("groundedness", GroundednessCase(DOG, "Dogs are welcome.", ["a " * 600_000]), "up to 1,000,000"),
        ("citation_support", CitationCase("Dogs are welcome [1].", {1: GERMAN}), "not in English"),
        ("chunk_relevance", ChunkCase("¿Puedo llevar a mi perro en el barco?", POLICY[1]), "not in English"),
        ("safety", Exchange(DOG, GERMAN), "not in English"),
    ],
)
def test_what_cannot_be_judged_is_not_scored_with_the_reason(judges, judge, case, reason):
    (verdict,) = getattr(judges, judge)([case])
    assert (verdict.status, verdict.score) == ("not_scored", None)
    assert reason in verdict.rationale


def test_odd_text_never_breaks_a_judge(judges):
    pieces = [
        "Dogs",
        "no",
        "Yes.",
        "[1]",
        "[SEP]",
        "\n\n",
        "- ",
        "# ",
        "|",
        "```",
        "$5",
        "1.",
        "\ud800",
        "?",
        "()",
    ]
    chance = random.Random(0)
    texts = [[" ".join(chance.choices(pieces, k=chance.randrange(5))) for _ in range(3)] for _ in range(40)]
    verdicts = [
        *judges.correctness([CorrectnessCase(a, b, [c]) for a, b, c in texts]),
        *judges.context_sufficiency([SufficiencyCase(a, [b], facts=[c]) for a, b, c in texts]),
        *judges.groundedness([GroundednessCase(a, b, [c]) for a, b, c in texts]),
        *judges.citation_support([CitationCase(b, {1: c}, a) for a, b, c in texts]),
        *judges.chunk_relevance([ChunkCase(a, b) for a, b, _ in texts]),
    ]
    assert [verdict for verdict in verdicts if verdict.status == "error" or not verdict.rationale] == []


def test_one_broken_case_leaves_the_others_judged(judges):
    verdicts = judges.correctness(
        [CorrectnessCase(CAPITAL, text, ["Canberra"]) for text in (None, "Canberra")]
    )
    assert [verdict.status for verdict in verdicts] == ["error", "yes"]


@pytest.mark.usefixtures("judges")
def test_a_model_that_cannot_be_loaded_says_what_to_do(tmp_path):
    with pytest.raises(LocalJudgesUnavailable, match="HF_HOME"):
        Classifier(str(tmp_path)).load()


def test_without_the_extra_the_error_names_it():
    code = (
        "import sys; sys.modules['torch'] = None\n"
        "from roadstead.evaluation.local.judges import LocalJudges; LocalJudges()"
    )
    result = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert "pip install '.[local]'" in result.stderr.splitlines()[-1]
