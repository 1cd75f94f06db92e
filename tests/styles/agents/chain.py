from operator import itemgetter

import mlflow
from langchain_core.language_models.fake_chat_models import GenericFakeChatModel
from langchain_core.output_parsers import StrOutputParser
from langchain_core.prompts import ChatPromptTemplate
from langchain_core.runnables import RunnableLambda

prompt = ChatPromptTemplate.from_messages([("user", "You said {question}")])


def parrot(value):
    return GenericFakeChatModel(messages=iter([value.to_messages()[-1].content]))


question = itemgetter("messages") | RunnableLambda(lambda messages: messages[-1]["content"])
mlflow.models.set_model({"question": question} | prompt | parrot | StrOutputParser())
