import mlflow
from mlflow.pyfunc import ResponsesAgent
from mlflow.types.responses import ResponsesAgentResponse


@mlflow.trace(span_type="RETRIEVER")
def search(question):
    return [{"page_content": "The traced fee is 12.", "metadata": {"doc_uri": "fees.md"}}]


class Harbour(ResponsesAgent):
    def predict(self, request):
        question = request.model_dump()["input"][-1]["content"]
        if "crash" in str(question):
            raise ValueError("aground")
        search(question)
        text = (
            f"Twelve at {(request.custom_inputs or {}).get('port')}, after {len(request.input)} messages [1]."
        )
        return ResponsesAgentResponse(
            output=[self.create_text_output_item(text, "m1")],
            custom_outputs={"citations": [{"document_uri": "fees.md", "chunk_text": "The cited fee is 12."}]},
        )


mlflow.models.set_model(Harbour())
