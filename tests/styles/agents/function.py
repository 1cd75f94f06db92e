def agent(question, history, custom_inputs):
    return {"answer": f"You said {question}", "earlier": len(history), **custom_inputs}
