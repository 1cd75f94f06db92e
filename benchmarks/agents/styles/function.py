import work


def agent(question: str):
    yield from work.tokens_for(question)
