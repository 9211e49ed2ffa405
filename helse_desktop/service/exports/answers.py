"""For the faces: a chat answer."""

from helse_desktop.auditing.answers import AnswerScript, Block, ChatAnswer, is_chat_answer, read_answer, strip_prompts
