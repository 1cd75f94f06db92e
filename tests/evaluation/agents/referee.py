def predict(messages):
    return '{"rationale": "Served.", "result": "yes"}'
