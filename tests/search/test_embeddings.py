import os
from importlib.util import find_spec

import pytest

from roadstead.core.errors import RoadsteadError
from tests.search.model import scripted_model

FILES = {
    "dogs.md": "A dog must be on a lead.",
    "boats.md": "Every boat needs two lines.",
    "fees.md": "The fee is paid at the office.",
    "secret.md": "---\nreaders: [nobody]\n---\nThe guard dog is a puppy.",
}


def test_a_model_resource_embeds_what_changed_and_every_query(server, library):
    with scripted_model() as model:
        server.cli("model", "add", "topics", "--url", model.url)
        library.write(FILES).sync(embeddings="topics")
        # The index's readers need no grant on its model.
        token = library.user("skipper")

        def best(text, **fields):
            return [row["doc_uri"] for row in library.search(text, token, num_results=1, **fields)]

        assert best("puppy", query_type="FULL_TEXT") == []
        assert best("puppy", query_type="ANN") == best("puppy") == ["docs/dogs.md"]
        assert best("office") == ["docs/fees.md"]
        assert best("puppy", filters={"doc_uri NOT": "docs/dogs.md"}) != ["docs/dogs.md"]
        assert best(None, query_vector=[0, 1, 0]) == ["docs/boats.md"]
        assert "3 numbers" in library.query(None, query_vector=[1]).json()["message"]

        model.requests.clear()
        library.write({"fees.md": "No fee on Sundays."}).sync()
        assert [request["input"] for request in model.requests] == [["No fee on Sundays."]]
        assert library.search("price")[0]["text"] == "No fee on Sundays."
    model.server_close()
    assert library.query("puppy").status_code > 400
    with pytest.raises(RoadsteadError, match="was made with topics"):
        library.sync(embeddings="local")


def test_an_unknown_model_makes_no_index(library):
    with pytest.raises(RoadsteadError, match="absent"):
        library.write(FILES).sync(embeddings="absent")
    assert library.query("dog").status_code == 404


@pytest.mark.skipif(
    not find_spec("sentence_transformers") and os.environ.get("CI") != "true",
    reason="Local embeddings need the extra `local`",
)
def test_the_local_model_finds_by_meaning(library):
    library.write(FILES).sync(embeddings="local")
    token = library.user("visitor")
    for question, answer in (("Can I bring a pet?", "dogs.md"), ("How much money?", "fees.md")):
        assert library.found(question, token, num_results=1) == {answer}
