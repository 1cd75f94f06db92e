"""What every style does: as many spans and tokens as the question says, as in "3 200"."""

import mlflow


@mlflow.trace
def step(number):
    return {"number": number}


def tokens_for(question):
    spans, tokens = map(int, question.split()[:2])
    for number in range(spans):
        step(number)
    return [f"w{number} " for number in range(tokens)]
