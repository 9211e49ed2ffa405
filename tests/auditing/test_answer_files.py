import pytest
from hypothesis import given
from hypothesis import strategies as st

from helse_desktop.auditing.answers.reading import is_chat_answer, read_answer
from helse_desktop.auditing.answers.understanding import Use
from helse_desktop.auditing.audit import audit_code
from helse_desktop.model.languages import Language
from helse_desktop.model.policy import Policy
from tests.support.answers import ANSWER, fenced, understood

HELPERS = "**helpers.py**\n" + fenced("def twice(n):\n    return 2 * n", "python")
MAIN = fenced("from helpers import twice\nprint(twice(2))", "python")
LONG = "".join(f"def f{n}():\n    return {n}\n" for n in range(10))
PAGE = "<!DOCTYPE html>\n<html>\n<link rel='stylesheet' href='look.css'>\n<h1>Hi</h1>\n<script src='go.js'></script>\n</html>"

WAYS_TO_NAME = [
    "### {path}\n\n```{label}\n{code}\n```\n",
    "## 2. Create `{path}`\nThis one does the work.\n\n```{label}\n{code}\n```\n",
    "**{path}**\n```{label}\n{code}\n```\n",
    "1. **Backend (`{path}`):**\n\n```{label}\n{code}\n```\n",
    "📄 File: {path}\n```{label}\n{code}\n```\n",
    "Now create a file called `{path}` with this in it:\n\n```{label}\n{code}\n```\n",
    '```{label} title="{path}"\n{code}\n```\n',
    "```{label}:{path}\n{code}\n```\n",
    "~~~{path}\n{code}\n~~~\n",
]
FILES = [
    ("pkg/__init__.py", "python", "x = 1"),
    ("web/[id]/page.tsx", "tsx", "export default () => <p />;"),
    ("cmd/main.go", "go", "package main"),
    ("Dockerfile", "dockerfile", "FROM python:3"),
    (".gitignore", "text", "*.pyc"),
    ("data/größe.csv", "csv", "a,b\n1,2"),
    ("src/Main.hs", "haskell", "main = pure ()"),
    ("requirements.txt", "", "flask==3.0.0"),
]


@pytest.mark.parametrize("way", WAYS_TO_NAME, ids=range(len(WAYS_TO_NAME)))
def test_names_are_found_as_assistants_give_them_in_any_language(way):
    text = "\n".join(way.format(path=path, label=label, code=code) for path, label, code in FILES)
    assert understood(text).edits == {path: f"{code}\n".encode() for path, _, code in FILES}


@given(st.lists(st.tuples(st.sampled_from(WAYS_TO_NAME), st.sampled_from(FILES)), min_size=2, unique_by=lambda x: x[1]))
def test_any_mix_of_ways_gives_every_file_and_a_second_time_changes_nothing(chosen):
    text = "\nSome words.\n\n".join(way.format(path=p, label=label, code=code) for way, (p, label, code) in chosen)
    edits = understood(text).edits
    assert edits == {path: f"{code}\n".encode() for _, (path, _, code) in chosen}
    assert understood(text, edits).edits == {}


def test_a_first_line_comment_names_a_file_and_stays_only_where_it_is_a_comment():
    blocks = ["# a.py\nx = 1\n\n# File: b.py\ny = 2", '// package.json\n{"a": 1}', "# run.sh\n#!/bin/sh\nls"]
    assert understood("".join(map(fenced, [*blocks, "<!-- web/a.html -->\n<p>"]))).edits == {
        "a.py": b"# a.py\nx = 1\n",
        "b.py": b"# File: b.py\ny = 2\n",
        "package.json": b'{"a": 1}\n',
        "run.sh": b"#!/bin/sh\nls\n",
        "web/a.html": b"<!-- web/a.html -->\n<p>\n",
    }


def test_a_tree_gives_folders_to_bare_names_and_names_to_bare_blocks():
    tree = fenced("shop/\n├── app.py   # the server\n├── static/\n│   └── a.css\n└── views\n    └── index.html")
    text = tree + fenced("print(1)", "python") + "**index.html**\n" + fenced("<p>", "html") + fenced("p {}", "css")
    result = understood(text + fenced("cd shop\npython app.py --port 1", "bash"))
    assert list(result.edits) == ["app.py", "views/index.html", "static/a.css"]
    assert (result.entry.path, result.entry.args, result.remarks) == ("app.py", ("--port", "1"), [])


def test_a_template_goes_where_flask_looks_for_it():
    app = "### app.py\n" + fenced("app = Flask(__name__)\nrender_template('home.html')", "python")
    for heading in ("### home.html\n", ""):
        assert list(understood(app + heading + fenced("<p>", "html")).edits) == ["app.py", "templates/home.html"]


def test_a_readme_may_hold_fences_of_its_own():
    readme = "# Use\n```sh\npython main.py\n```\nThat is all."
    result = understood("### README.md\n" + fenced(readme, "markdown") + HELPERS)
    assert result.edits["README.md"] == f"{readme}\n".encode() and "helpers.py" in result.edits


def test_a_page_becomes_a_file_with_what_it_loads_and_never_replaces_another_page():
    text = fenced(PAGE, "html") + fenced("h1 {}", "css") + fenced("document.title = 'a';", "js")
    result = understood(text)
    assert (list(result.edits), result.entry) == (["index.html", "look.css", "go.js"], None)
    assert is_chat_answer(PAGE) and list(understood(PAGE, {"index.html": "<html>\n<p>Mine</p>"}).edits) == ["page.html"]
    assert list(understood(PAGE.replace("Hi", "Ho"), {"site/a.html": PAGE}).edits) == ["site/a.html"]


@pytest.mark.parametrize(
    "text",
    [
        ANSWER,
        "### report.py\n" + fenced("print(1)", "python") + fenced("python report.py", "sh"),
        "This reads `data.csv` with Node.js:\n" + fenced("console.log(1)", "js"),
        "### Output of `a.txt`\n" + fenced("1") + fenced("print(1)", "python"),
        "Add this line to `~/.bashrc`:\n" + fenced("alias a=b", "bash"),
        "Say that `data.csv` looks like this:\n" + fenced("x,y", "csv") + fenced("print(1)", "python"),
        fenced("- one\n- two", "diff") + fenced("print(1)", "python"),
    ],
    ids=range(7),
)
def test_an_answer_that_is_one_script_stays_one(text):
    assert understood(text, {"data.csv": "a,b\n1,2\n"}).is_script


def test_one_script_becomes_a_file_if_the_project_has_it_or_other_code_imports_it():
    assert understood("Here is the updated `a.py`:\n" + fenced("x = 2"), {"a.py": b"x = 1\r\n"}).edits == {
        "a.py": b"x = 2\r\n"
    }
    result = understood(HELPERS + MAIN)
    assert not result.is_script and (list(result.edits), result.entry.blocks) == (["helpers.py"], (2,))


@pytest.mark.parametrize(
    "gap",
    [
        "# ... rest of the file unchanged ...",
        "# The rest is unchanged",
        "# Other functions stay as they were, so keep them",
        "// ... existing code ...",
        "<!-- rest of your HTML here -->",
        "/* other styles remain the same */",
        "    # (previous methods stay the same)",
        "{/* ... */}",
        "...",
        "[rest of the code]",
        "    pass  # unchanged",
        "# 其余代码保持不变",
        "# Keep the other functions as they are",
        "# ... resto del código sin cambios",
        "# der Rest bleibt unverändert",
        "# остальной код без изменений",
        "# 以下同じ",
        "# 나머지 코드는 동일",
    ],
)
def test_a_file_that_leaves_something_out_never_replaces_the_whole(gap):
    text = "### The complete `a.py`\n" + fenced(f"x = 1\n{gap}", "python")
    for choices in ({}, {"paths": {1: "a.py"}}):
        result = understood(text, {"a.py": "x = 0\ny = 0\n"}, **choices)
        assert not result.edits and "leaves out part of a.py" in result.problems[0].remark
    assert understood(text, {"a.py": f"x = 0\n{gap}\n"}).edits


@pytest.mark.parametrize(
    "line",
    ["# Remove the existing file", "def f():\n    ...", "print('the rest is unchanged')", "# Loading...", "f(...a)"],
)
def test_an_ordinary_line_is_no_gap(line):
    assert understood("### a.py\n" + fenced(f"x = 1\n{line}", "python"), {"a.py": "x = 0\n"}).edits


@pytest.mark.parametrize("introduction", ["Add this function to `a.py`:", "### a.py", "In `a.py`:"])
def test_a_part_of_a_file_is_left_out_with_a_word_unless_the_person_says_that_it_is_the_file(introduction):
    text = f"{introduction}\n" + fenced("def g():\n    return 0", "python") + HELPERS
    result = understood(text, {"a.py": LONG})
    assert list(result.edits) == ["helpers.py"] and "a part of a.py" in result.remarks[0]
    assert "a.py" in understood(text, {"a.py": LONG}, paths={1: "a.py"}).edits


def test_a_file_that_drops_a_function_which_it_still_calls_does_not_replace_the_whole():
    old = {"a.py": "def f():\n    return 1\n\ndef g():\n    return 2\n\nprint(f(), g())\n"}
    new = "def f():\n    return 10\n\n# loput ennallaan\n\nprint(f(), g())"
    assert "uses g but leaves it out" in understood("**a.py**\n" + fenced(new, "python"), old).problems[0].remark
    for whole in (new.replace(", g()", ""), f"from b import g\n{new}", f"from b import *\n{new}"):
        assert understood("**a.py**\n" + fenced(whole, "python"), old).edits


def test_a_block_in_which_the_answer_breaks_off_replaces_no_file():
    text = f"{HELPERS}**a.py**\n```python\n{LONG[:-9]}"
    assert "Ask for the rest" in understood(text, {"a.py": LONG}).problems[0].remark
    assert "a.py may not be complete" in understood(text).remarks[0]
    assert not understood(text, {"a.py": LONG}, paths={2: "a.py"}).problems
    assert not understood(f"{text}\n```", {"a.py": LONG}).problems


def test_a_module_is_named_by_the_block_that_imports_it_unless_that_may_mean_a_library():
    module = HELPERS.partition("\n")[2]
    assert list(understood(f"{module}Use it:\n{MAIN}").edits) == ["helpers.py"]
    assert understood(f"{module}Or use a library:\n{MAIN}").is_script


def test_a_new_web_app_with_no_main_is_started_by_its_framework():
    app = HELPERS + "**web/site.py**\n" + fenced("from flask import Flask\nsite = Flask(__name__)", "python")
    assert understood(app).entry.command == "python3 -m flask --app web.site:site run"
    assert understood(app, {"web/site.py": "from flask import Flask\n"}).entry is None


def test_words_after_a_block_can_say_that_it_is_a_part():
    text = "### a.py\n" + fenced("x = 1", "python") + "\nThe rest of the file stays the same."
    assert not understood(text, {"a.py": "x = 0\ny = 0\n"}).edits


def test_no_break_spaces_count_as_spaces_in_the_code_of_every_file():
    files = {"a.py": "x = 0\n"}
    for text in ("### a.py\n" + fenced("x\xa0= '\xa0'"), fenced("--- a.py\n+++ a.py\n-x = 0\n+x\xa0= '\xa0'")):
        assert understood(text, files).edits == {"a.py": "x = '\xa0'\n".encode()}


def test_a_file_that_is_written_afresh_is_no_follow_up():
    for new, is_afresh in ((LONG + "f0()", False), (LONG.replace("f", "g").replace("return", "yield"), True)):
        assert understood("### a.py\n" + fenced(new), {"a.py": LONG}).items[0].starts_afresh is is_afresh


def test_every_block_is_accounted_for_and_the_person_can_correct_each():
    text = HELPERS + MAIN + fenced("4") + fenced("pip install rich helpers", "sh")
    result = understood(text)
    assert [item.use for item in result.items] == [Use.NEW, Use.RUN, Use.LEFT_OUT, Use.READ]
    assert (result.remarks, result.packages) == (["Left out: block 3 (text or output)."], ("rich",))
    corrected = understood(text, paths={1: "", 2: "b.py", 3: "four.txt"}, command="python b.py x")
    assert list(corrected.edits) == ["b.py", "four.txt"]
    assert (corrected.entry.path, corrected.entry.args) == ("b.py", ("x",))
    assert understood(text, command="").entry is None


@pytest.mark.parametrize(
    ("ending", "command"),
    [
        ("", "python3 main.py"),
        (fenced("pip install flask\nexport FLASK_APP=main\nflask run", "bash"), "export FLASK_APP=main && flask run"),
        ("Check it with `python -m pytest -q`.", "python3 -m pytest -q"),
        (fenced("python main.py <your file>", "sh"), "python3 main.py"),
        (fenced("python other.py", "sh"), "python3 main.py"),
        (
            fenced("python main.py init", "sh") + fenced("python main.py", "sh"),
            "python3 main.py init && python3 main.py",
        ),
    ],
)
def test_the_command_that_the_answer_gives_runs_or_else_the_entry_script(ending, command):
    assert understood(f"**main.py**\n{MAIN}{HELPERS}{ending}").entry.command == command


def test_a_follow_up_runs_what_the_answer_before_it_ran():
    assert (
        understood(fenced("--- a.html\n+++ a.html\n-a\n+b"), {"a.html": "a\n"}, "flask run").entry.code == "flask run"
    )


def test_the_packages_of_its_manifests_are_suggested():
    text = "**requirements.txt**\n" + fenced("Flask == 3.0  # web\n-e .\nhttps://example.test/a.whl")
    text += "**package.json**\n" + fenced('{"dependencies": {"vite": "^5.0.0", "a": "git+ssh://x"}}', "json")
    assert understood(f"Run `pip install flask`.\n\n{text}").packages == ("Flask==3.0", "npm:vite@^5.0.0", "npm:a")


@pytest.mark.parametrize(
    "thought",
    [
        "<think>\nTry:\n```python\nprint('draft', 1234)\n```\n`pip install six`\n</think>\n",
        "Try:\n```python\nprint('draft', 1234)\n```\n</think>\n",
        "<thinking>Hm.\n```python\nprint('draft', 1234)\n</thinking>\n",
    ],
)
def test_code_in_the_models_reasoning_is_not_part_of_the_answer(thought):
    answer = read_answer(thought + fenced("print('<think>')", "python"))
    assert answer.script() == ("print('<think>')\n", Language.PYTHON, ())
    assert "draft" in answer.script([1]).code


@pytest.mark.parametrize(
    ("call", "packages"),
    [
        ("pd.read_excel('a.xlsx')", ("openpyxl",)),
        ("pd.read_excel('a.XLS')", ("xlrd",)),
        ("pd.DataFrame().to_excel('a.xlsx')", ("openpyxl",)),
        ("w = pd.ExcelWriter('a.xlsx', engine='xlsxwriter')\npd.DataFrame().to_excel(w)", ("XlsxWriter",)),
        ("pd.read_parquet('a')", ("pyarrow",)),
        ("pd.read_csv('a.csv')", ()),
    ],
)
def test_a_package_that_pandas_loads_by_itself_is_among_the_needs(call, packages):
    audit = audit_code(f"import pandas as pd\n{call}", Language.PYTHON, Policy())
    assert audit.needs.packages == ("pandas", *packages)
