import pytest
from hypothesis import given
from hypothesis import strategies as st

from helse_desktop.auditing.answers.blocks import Role
from helse_desktop.auditing.answers.commands import strip_prompts
from helse_desktop.auditing.answers.reading import is_chat_answer, read_answer
from helse_desktop.base.errors import InputError
from helse_desktop.model.languages import Language
from tests.support.answers import ANSWER


def test_blocks_are_told_apart_and_those_that_belong_together_are_joined():
    answer = read_answer(ANSWER)
    assert [block.role for block in answer.blocks] == [Role.INSTALL, Role.SCRIPT, Role.SCRIPT, Role.USAGE, Role.OTHER]
    assert answer.blocks[1].description == "Python (labelled scss)"
    assert answer.npm_packages == ("@types/node",)
    assert answer.script() == (
        "def double(n):\n    return n * 2\n\nfor n in (1, 2):\n    print(double(n))\n",
        Language.PYTHON,
        ("rich", "pandas>=2"),
    )
    assert read_answer("\ufeff" + ANSWER.replace("\n", "\r\n")) == answer


@pytest.mark.parametrize(
    ("label", "code", "language"),
    [
        ("", "print(1)", Language.PYTHON),
        ("bash", "import os\nprint(os.getcwd())", Language.PYTHON),
        ("python", "ls -la", Language.BASH),
        ("Python title='a.py'", "def f(:", Language.PYTHON),
        ("c++", "class A:\n    pass", Language.PYTHON),
        ("js", "const a: number = 1", Language.TYPESCRIPT),
        ("ts", "console.log(1)", Language.TYPESCRIPT),
        ("python", "!pip install six\nimport six", Language.PYTHON),
        ("cpp", "int main() { return 0; }", None),
        ("", "#include <stdio.h>", None),
        ("json", '{"a": 1}', None),
        ("", "42", None),
        ("yaml", "run: echo hi", None),
    ],
)
def test_a_wrong_or_missing_label_is_put_right_by_the_syntax(label, code, language):
    (block,) = read_answer(f"Try:\n```{label}\n{code}\n```").blocks
    assert block.language is language
    assert "!pip" not in block.code


def test_of_two_versions_only_one_is_suggested_and_the_other_can_be_chosen():
    text = "```py\ndef f(): return 1\n```\nOr better:\n```py\ndef f():\n    return 1 + 1\n```"
    assert read_answer(text).suggested == [2]
    assert read_answer(text).script([1]).code == "def f(): return 1\n"


def test_indentation_copied_from_a_web_page_becomes_spaces():
    assert read_answer("```py\nif 1:\n\xa0 print('a\xa0b')\n```").script().code == "if 1:\n  print('a\xa0b')\n"


def test_an_answer_that_was_cut_off_or_is_indented_still_gives_its_code():
    assert read_answer("<details>\n```python\nprint(1)\n").script().code == "print(1)\n"
    assert read_answer("Do:\n\n    ```python\n    print(1)\n    ```\n").script().code == "print(1)\n"


@pytest.mark.parametrize(
    ("text", "blocks", "words"),
    [
        ("Only words.", None, "no fenced code block"),
        ("```cpp\nint main() {}\n```\n```sh\ng++ a.cpp\n./a.out\n```", None, "C\\+\\+, which Helse does not run"),
        (ANSWER, [9], "There is no block 9"),
        (ANSWER, [5], "Block 5 is text or output"),
        (ANSWER, [1, 2], "Bash and Python blocks cannot be joined"),
        ("a" * 2_000_001, None, "too long"),
    ],
    ids=range(6),
)
def test_what_makes_no_script_is_explained(text, blocks, words):
    with pytest.raises(InputError, match=words):
        read_answer(text).script(blocks)


def test_prompts_and_output_are_dropped_from_a_session_only():
    session = "$ for a in b; do\n> echo $a \\\n  c\n> done\nb c\n$ npm test\n> app@1 test\n$ cat <<E\nd\nE\nd\n"
    assert strip_prompts(session) == "for a in b; do\necho $a \\\n  c\ndone\nnpm test\ncat <<E\nd\nE\n"
    doctest = 'def f():\n    """\n    >>> f()\n    """\n'
    assert strip_prompts(doctest) == doctest


def test_a_script_that_holds_a_fence_is_no_chat_answer():
    assert is_chat_answer(ANSWER)
    assert is_chat_answer("anything", "ANSWER.MD")
    assert not is_chat_answer('text = """\n```py\nprint(1)\n```\n"""\nprint(text)')
    assert not is_chat_answer("cat > a.md <<'EOF'\n```sh\nls\n```\nEOF")
    assert not is_chat_answer("README = ['# a',\n'''\n```\nb\n```\n''']")
    assert not is_chat_answer(ANSWER, "a.py")


@given(st.lists(st.sampled_from(["```", "```py", "~~~", "$ ", ">>> ", "\n", "pip install ", "'", "a"]) | st.text()))
def test_any_text_gives_a_script_or_a_clear_error(pieces):
    answer = read_answer("".join(pieces))
    if answer.suggested:
        assert answer.script().code.strip()
    else:
        with pytest.raises(InputError):
            answer.script()
