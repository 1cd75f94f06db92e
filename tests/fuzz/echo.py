def agent(messages, custom_inputs):
    yield str(messages[-1].get("content"))[:1000]
