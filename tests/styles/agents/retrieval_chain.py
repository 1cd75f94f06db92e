from operator import itemgetter

from langchain_core.language_models.fake_chat_models import GenericFakeChatModel
from langchain_core.output_parsers import StrOutputParser
from langchain_core.runnables import RunnableLambda, RunnablePassthrough


def parrot(found):
    return itemgetter("question") | GenericFakeChatModel(messages=iter([f"You said {found['context']}"]))


chain = {"context": RunnableLambda(lambda text: text.strip()), "question": RunnablePassthrough()} | (
    RunnablePassthrough.assign(answer=parrot | StrOutputParser())
)
