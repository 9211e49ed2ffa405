import difflib
import re
import shutil
import subprocess

import pytest
from hypothesis import given
from hypothesis import strategies as st

from helse_desktop.auditing.answers.understanding import Use
from tests.support.answers import fenced, understood

CALC = "import math\n\n\ndef add(a, b):\n    return a - b\n\n\ndef area(r):\n    return math.pi * r\n"
FIXED = CALC.replace("a - b", "a + b")
HEADER = "--- a/calc.py\n+++ b/calc.py\n"


def search(old, new):
    return f"<<<<<<< SEARCH\n{old}\n=======\n{new}\n>>>>>>> REPLACE"


def patched(text, old=CALC, path="calc.py"):
    result = understood(text, {path: old})
    assert not result.problems
    return result.edits[path]


def refusal(text, files):
    (problem,) = understood(text, files).problems
    return problem.remark


@pytest.mark.parametrize(
    "text",
    [
        fenced(HEADER + "@@ -70,1 +3,99 @@\n def add(a, b):\n-    return a - b\n+    return a + b", "diff"),
        fenced("--- calc.py\n+++ calc.py\n@@ ... @@\n-    return a - b\n+    return a + b"),
        fenced("--- calc.py.orig\t2024-01-01\n+++ calc.py\t2024-01-02\n@@\n-return a - b\n+return a + b", "patch"),
        "In `calc.py`:\n" + fenced("def add(a, b):\n-    return a - b\n+    return a + b", "diff"),
        fenced("# calc.py\n def add(a, b):\n-     return a - b\n+     return a + b", "diff"),
        fenced("-    return a - b\n+    return a + b", "diff"),
        fenced(HEADER + "@@\n import math\n def add(a, b):\n-    return a - b\n+    return a + b", "diff"),
        fenced(
            HEADER + "@@\n import math\n ...\n-    return a - b\n+    return a + b\n # ... rest of the file", "diff"
        ),
        "Try this:\n\n" + HEADER + "@@ -4 +4 @@\n-    return a - b\n+    return a + b\n\n- It adds now.\n",
        "1. Apply:\n\n   ```diff\n   --- a/calc.py\n   +++ b/calc.py\n   -    return a - b\n   +    return a + b\n   ```",
        "*** Begin Patch\n*** Update File: calc.py\n@@ def add\n-    return a - b\n+    return a + b\n*** End Patch",
        "calc.py\n" + fenced(search("    return a - b", "    return a + b"), "python"),
        fenced("calc.py\n" + search("    return a - b  ", "    return a + b"), "python"),
        "**calc.py**\n\n" + search("a - b", "a + b"),
        fenced(search("\xa0 \xa0 return a - b", "\xa0 \xa0 return a + b")),
    ],
    ids=range(15),
)
def test_a_patch_is_placed_by_its_context_however_it_is_written(text):
    assert patched(text) == FIXED.encode()
    assert patched("\ufeff" + text.replace("\n", "\r\n")) == FIXED.encode()


@pytest.mark.parametrize(
    "save",
    [
        lambda text: text.replace("\n", "\r\n").encode(),
        lambda text: text.replace("\n", "\r\n", 2).encode(),
        lambda text: text.rstrip("\n").encode("utf-8-sig"),
        lambda text: text.replace("\n", "\r\n").encode("utf-16"),
        lambda text: ("# café\n" + text).encode("cp1252"),
        lambda text: text.replace("    ", "\t").encode(),
    ],
)
def test_the_file_keeps_its_line_ends_encoding_and_tabs(save):
    text = fenced(HEADER + "@@\n-    return a - b\n+    if a:\n+        return a + b", "diff")
    assert patched(text, save(CALC)) == save(CALC.replace("return a - b", "if a:\n        return a + b"))


def test_a_patch_that_fits_nowhere_or_twice_is_refused_by_name():
    nowhere = fenced(HEADER + "@@\n-import math\n+import os\n@@\n-    return a * b\n+    return 0", "diff")
    assert 'Change 2 of 2 to calc.py fits nowhere: the file has no line "return a * b"' in refusal(
        nowhere, {"calc.py": CALC}
    )
    assert not understood(nowhere, {"calc.py": CALC}).edits
    twice = fenced(HEADER + "@@ -2 +2 @@\n-    pass\n+    return 1", "diff")
    stubs = "def f():\n    pass\ndef g():\n    pass\n"
    assert "calc.py fits in more than one place: at lines 2, 4" in refusal(twice, {"calc.py": stubs})
    assert patched(twice.replace("+2 @@", "+2 @@ def g():"), stubs) == b"def f():\n    pass\ndef g():\n    return 1\n"


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (fenced("--- a/gone.py\n+++ b/gone.py\n-a\n+b"), "gone.py, and the project has no such file"),
        (fenced("--- a/../x.py\n+++ b/../x.py\n-a\n+b"), "outside the project"),
        (fenced("--- /dev/null\n+++ b/calc.py\n+b"), "has that file already"),
        (fenced(HEADER + "@@ -3,0 +4 @@\n+x = 1"), "no line of the file around it"),
        (fenced("-import math\n+import os", "diff"), "more than one file: calc.py, copy.py"),
        ("calc.py\n" + fenced("<<<<<<< SEARCH\nimport math\n======="), "cut off"),
        ("calc.py\n" + fenced(search("def add(a, b):\n    return a - b", "# ... existing code ...")), "real code"),
        ("diff --git a/a.png b/a.png\nBinary files a/a.png and b/a.png differ\n", "binary file"),
    ],
    ids=range(8),
)
def test_a_patch_that_cannot_be_trusted_is_refused(text, words):
    assert words in refusal(text, {"calc.py": CALC, "copy.py": CALC})


def test_a_patch_finds_its_file_by_the_end_of_its_path():
    text = fenced(HEADER + "-    return a - b\n+    return a + b", "diff")
    assert understood(text, {"src/calc.py": CALC, "old/calc.py": "x\n"}).edits == {"src/calc.py": FIXED.encode()}


def test_a_patch_of_markdown_may_hold_fences():
    old = "Run:\n```sh\nls\n```\nDone.\n"
    new = old.replace("ls", "ls -l").encode()
    assert patched("a.md\n" + fenced(search("```sh\nls\n```", "```sh\nls -l\n```")), old, "a.md") == new
    assert patched(fenced("--- a.md\n+++ a.md\n ```sh\n-ls\n+ls -l\n ```\n Done.", "diff"), old, "a.md") == new


def test_a_patch_that_the_file_has_already_changes_nothing_and_says_so():
    for change in ("-    return a - b\n+    return a + b", " import math\n+import os"):
        text = fenced(HEADER + change, "diff")
        again = understood(text, {"calc.py": patched(text)})
        assert (again.edits, again.items[0].use) == ({}, Use.SAME)
        assert "already" in again.remarks[0]


@pytest.mark.skipif(not shutil.which("git"), reason="git is not installed")
def test_what_git_prints_gives_the_files_that_git_had(tmp_path):
    before = {"same.txt": b"x\n" * 30, "gone.txt": b"bye\n", "old.py": CALC.encode(), "é a.txt": b"one"}
    after = {"same.txt": b"x\n" * 15 + b"y\n" + b"x\n" * 14, "new.py": FIXED.encode(), "é a.txt": b"one\ntwo\n"}
    after |= {"empty/__init__.py": b"", "bare.txt": b"no end"}

    def git(*words):
        return subprocess.run(["git", *words], cwd=tmp_path, capture_output=True, check=True).stdout.decode()

    def stage(files):
        for path in before:
            (tmp_path / path).unlink(missing_ok=True)
        for path, data in files.items():
            (tmp_path / path).parent.mkdir(exist_ok=True)
            (tmp_path / path).write_bytes(data)
        git("add", "-A")
        return git("write-tree").strip()

    git("init", "-q")
    result = understood(git("diff", "-M", stage(before), stage(after)), before)
    assert not result.problems
    assert result.edits == {**dict.fromkeys(before), **after}


WORDS = st.sampled_from(["a", "  b", "", "- c", "+d", "@@ e", "é"])


@given(st.lists(WORDS, min_size=1, max_size=25), st.data(), st.sampled_from(["\n", "\r\n"]), st.integers(0, 999))
def test_any_diff_of_distinct_lines_gives_the_new_file_whatever_its_numbers_say(words, data, end, number):
    old = [f"{word} {at}" for at, word in enumerate(words)]
    new = []
    for at, line in enumerate(old):
        new += data.draw(st.sampled_from([[line], [line], [line], [], [f"new {at}"], [line, f"  more {at}"]]))
    diff = "\n".join(difflib.unified_diff(old, new, "a/f.txt", "b/f.txt", lineterm="", n=2))
    diff = re.sub(r"(?m)^@@ .* @@$", f"@@ -{number},1 +7,{number} @@", diff)
    before, after = ("".join(line + end for line in lines).encode() for lines in (old, new))
    result = understood(fenced(diff, "diff"), {"f.txt": before})
    assert not result.problems
    assert result.edits.get("f.txt", before) == after


@given(
    st.lists(st.sampled_from("abc"), min_size=1, max_size=12), st.lists(st.sampled_from("abc"), min_size=1, max_size=3)
)
def test_a_search_is_replaced_exactly_when_the_file_has_it_once(lines, wanted):
    places = [at for at in range(len(lines)) if lines[at : at + len(wanted)] == wanted]
    result = understood("f.txt\n" + fenced(search("\n".join(wanted), "z")), {"f.txt": "\n".join(lines)})
    if len(places) == 1:
        assert result.edits == {
            "f.txt": "\n".join([*lines[: places[0]], "z", *lines[places[0] + len(wanted) :]]).encode()
        }
    else:
        assert not result.edits
        assert ("more than one place" if places else "fits nowhere") in result.problems[0].remark


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("In `calc.py`, change:", "to:"),
        ("**calc.py**\n\nFind:", "Replace with:"),
        ("Replace this line:", "with this:"),
        ("**Before:**", "**After:**"),
    ],
)
def test_a_change_that_is_told_in_two_blocks_is_a_patch(first, second):
    old, new = fenced("def add(a, b):\n    return a - b", "py"), fenced("def add(a, b):\n    return a + b", "py")
    text = f"{first}\n{old}{second}\n{new}"
    assert patched(text, CALC.replace("\n", "\r\n")) == FIXED.replace("\n", "\r\n").encode()
    assert not understood(text, {"calc.py": CALC}, paths={2: ""}).edits
    assert bool(understood(text, {"calc.py": "x = 1\n"}).problems) == ("calc.py" in first)


def test_data_before_and_after_a_script_is_no_patch():
    shown = "`a.csv` before:\n" + fenced("a,b\n1,2", "csv") + "After:\n" + fenced("a,b\n2,4", "csv")
    assert not understood(fenced("print(1)", "python") + shown, {"a.csv": "a,b\n1,2\n"}).edits
