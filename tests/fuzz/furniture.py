"""Things that exist, and bodies that name them, so that a request gets past the first look-up."""

ENDPOINT = "/api/v1/endpoints/echo"
QUESTIONS = [
    {"name": "note", "title": "Note", "kind": "text"},
    {"name": "score", "title": "Score", "kind": "number", "minimum": 1, "maximum": 5},
]
ASSESSMENT = {
    "assessment_name": "good",
    "source": {"source_type": "HUMAN", "source_id": "ann"},
    "feedback": {"value": "yes"},
    "rationale": "why",
    "metadata": {"a": "b"},
}


def furnish(server):
    """Values by the name of a path's parameter, and good bodies by the end of an operation's label."""

    def make(path, body):
        return server.http.post(path, json=body).raise_for_status().json()

    turn_id = make("/v1/responses", {"model": "echo", "input": "hi"})["id"]
    trace_id = f"tr-{turn_id.replace('-', '')}"
    server.user("ann", echo="CAN_QUERY")
    queue = {"name": "q", "turn_ids": [turn_id], "questions": QUESTIONS, "assignees": ["admin"], "latest": 1}
    make(f"{ENDPOINT}/datasets/set/turns", {"turn_ids": [turn_id]})
    assessed = make(f"/api/3.0/mlflow/traces/{trace_id}/assessments", {"assessment": ASSESSMENT})
    names = {
        "collection": "endpoints",
        "name": "echo",
        "version": "v1",
        "user": "ann",
        "principal": "ann",
        "group": "crew",
        "dataset": "set",
        "place": 1,
        "turn_id": turn_id,
        "response_id": turn_id,
        "trace_id": trace_id,
        "assessment_id": assessed["assessment"]["assessment_id"],
        "queue_id": make(f"{ENDPOINT}/review/queues", queue)["id"],
        "conversation_id": make("/v1/conversations", {})["id"],
    }
    rating = {"ratings": {"answer_correct": {"value": "positive"}}, "free_text_comment": "fine"}
    record = {"request_id": turn_id, "source": {"id": "ann", "type": "human"}, "text_assessments": [rating]}
    bodies = {
        "/grants": {"principal": "ann", "level": "CAN_VIEW"},
        "/traffic": {"shares": {"v1": 100}},
        "/feedback/invocations": {"dataframe_records": [record]},
        "/assessments": {"assessment": ASSESSMENT},
        "/{assessment_id}": {"assessment": ASSESSMENT, "update_mask": "rationale,feedback"},
        "/review/queues": {**queue, "name": "another"},
        "/{queue_id}/items": {"turn_ids": [turn_id]},
        "/{queue_id}/items/{turn_id}": {"answers": {"note": "fine", "score": 3}},
        "/assignees": {"assignees": ["admin", "ann"]},
        "/{dataset}/turns": {"turn_ids": [turn_id]},
        "/expected": {"expected_facts": ["a fact"]},
        "/{conversation_id}/items": {"items": [{"id": "m", "role": "user", "content": "hi"}]},
        "/{group}": {"members": ["ann"]},
        "/oauth-clients": {"user": "ann", "comment": "c"},
        "/session": {"token": "none"},
        "/sql": {"query": "SELECT 1"},
        "/erasures": {"user_id": "nobody"},
        "/indexes/{name}/query": {"query_text": "a", "filters": {"a": 1}, "num_results": 1},
    }
    return names, bodies
