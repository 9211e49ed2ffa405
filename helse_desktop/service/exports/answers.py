"""For the faces: a chat answer."""

from helse_desktop.auditing.answers.blocks import Block
from helse_desktop.auditing.answers.commands import strip_prompts
from helse_desktop.auditing.answers.reading import AnswerScript, ChatAnswer, is_chat_answer, read_answer
from helse_desktop.auditing.answers.understanding import Item, Understanding, Use
