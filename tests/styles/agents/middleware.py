from langchain.agents import create_agent
from langchain.agents.middleware import wrap_model_call
from langchain_core.language_models.fake_chat_models import GenericFakeChatModel


@wrap_model_call
def choose_model(request, handler):
    model = GenericFakeChatModel(messages=iter([f"You said {request.messages[-1].content}"]))
    return handler(request.override(model=model))


agent = create_agent(GenericFakeChatModel(messages=iter([])), middleware=[choose_model])
