import json

from tests.demo.running import PASSAGE, QUESTION, Demo, spans_by_type


def test_a_streamed_cited_answer_and_its_trace_survive_kill_9(tmp_path, real_model_url):
    with Demo(tmp_path, "--model-url", real_model_url) as demo:
        deltas = []
        with demo.openai().responses.stream(model="docs_helper", input=QUESTION) as stream:
            for event in stream:
                if event.type == "response.output_text.delta":
                    deltas.append(event.delta)
                elif event.type == "response.completed":
                    # The first moment at which a caller knows that the turn succeeded.
                    demo.kill()
                    reply = event.response
                    break

        assert len(deltas) > 5
        assert "".join(deltas) == reply.output_text
        assert "crowns" in reply.output_text
        assert "[1]" in reply.output_text
        assert "No model is configured" not in reply.output_text
        assert PASSAGE in reply.custom_outputs["citations"][0]["chunk_text"]

        demo.start()
        row = demo.only_row("status_code = 200")

    assert row["databricks_request_id"] in reply.id
    assert (row["request"], row["response"]) == (QUESTION, reply.output_text)
    assert json.loads(row["response_raw"])["custom_outputs"] == reply.custom_outputs
    assert row["input_tokens"] == reply.usage.input_tokens > 0
    assert row["output_tokens"] == reply.usage.output_tokens > 0

    spans = spans_by_type(row)
    assert set(spans) == {"AGENT", "RETRIEVER", "CHAT_MODEL"}
    assert PASSAGE in spans["RETRIEVER"]["mlflow.spanOutputs"][0]["page_content"]
    assert PASSAGE in spans["CHAT_MODEL"]["mlflow.spanInputs"]["messages"][0]["content"]
    assert spans["CHAT_MODEL"]["mlflow.chat.tokenUsage"]["total_tokens"] == reply.usage.total_tokens
