import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from helse_desktop.auditing.detection import detect_language
from helse_desktop.model.languages import Language

SNIPPETS = {
    Language.PYTHON: [
        "print(1)",
        "1/0",
        "x = 1\nx - 1",
        "print(1",
        "import os\ndef f(:\n    pass",
        "for i in range(3)\n    print(i)",
        "print 'old'",
        "if True:\nprint(1)",
        "def f[T](x: T) -> T:\n    return x",
        'x = b"a" * (600 << 20)',
        "exit(3)",
        "date = 5\ndate",
        'script = """\nfor f in *; do\n  rm $f\ndone\n"""\nprint(script',
        "while True: pass",
        "# only a comment",
    ],
    Language.JAVASCRIPT: [
        "console.log(1)",
        "process.exit(3)",
        "require('fs').rmSync('a')",
        "const a = 1",
        "import fs from 'node:fs'",
        "function f(a) { return a }\nf(1)",
        "throw new Error('x')",
        "while (true) {}",
        "setTimeout(() => {}, 10)",
        "const a = (;\nconsole.log(a)",
        "await fetch('https://example.org')",
        "const text = `\necho $HOME\nrm -rf ${x}\nfi\n`;",
    ],
    Language.TYPESCRIPT: [
        "const n: number = 1",
        "interface A { b: string }",
        "function f(a: string): void { console.log(a) }",
        "enum Colour { Red }\nconsole.log(Colour.Red)",
        "type A = { b: 1 };",
    ],
    Language.BASH: [
        "echo hi",
        "sleep 300 & sleep 300",
        "ls -la",
        "ls",
        "mkdir o; echo 1 > o/a",
        "rm -r out; mkdir out; echo 2 > out/v2",
        "cat /etc/passwd",
        "ls | wc -l",
        "rm -rf /tmp/x",
        "exit 3",
        "env",
        'for f in *.txt; do mv "$f" "$f.bak"; done',
        "export A=1",
        "x=1\necho $x",
        "./build.sh",
        "pip install requests",
        "python3 -c 'import os\nprint(1)\nprint(2)'",
        "python3 - <<EOF\nimport os\ndef f():\n    print(1)\nEOF",
        "greet() {\n  echo hi\n}\ngreet",
        ":(){ :|:& };:",
        "while true; do :; done",
    ],
}


@pytest.mark.parametrize(("language", "code"), [(key, code) for key, codes in SNIPPETS.items() for code in codes])
def test_a_snippet_is_told_by_its_syntax(language, code):
    assert detect_language(code, None).language is language
    assert detect_language("\ufeff" + code.replace("\n", "\r\n") + "\r\n", "notes.txt").language is language


def test_the_extension_comes_before_the_shebang_and_the_shebang_before_the_syntax():
    assert detect_language("#!/bin/bash\necho hi", "A.PY").language is Language.PYTHON
    assert detect_language("#!/usr/bin/env -S node --no-warnings\nprint(1)", "tool").language is Language.JAVASCRIPT
    assert detect_language("#!/usr/bin/python3.12\nls", None).language is Language.PYTHON


@pytest.mark.parametrize(
    ("code", "name", "label"),
    [
        ("print(1)", "a.rb", "Ruby"),
        ("#!/usr/bin/perl\nprint(1)", None, "Perl"),
        ("#include <iostream>\nint main() { return 0; }", None, "C++"),
        ('package main\nfunc main() { fmt.Println("a") }', None, "Go"),
        ('fn main() { let a = 1; println!("a"); }', None, "Rust"),
        ("SELECT * FROM users;", None, "SQL"),
        ("<!DOCTYPE html>\n<script>\nconst a = 1;\nconsole.log(a);\n</script>", None, "HTML"),
        ('{"a": true}', None, "JSON"),
    ],
)
def test_a_language_that_we_do_not_run_is_named(code, name, label):
    detection = detect_language(code, name)
    assert detection.language is None
    assert label in detection.message


@pytest.mark.parametrize(
    "command", ["mypy", "ruff check .", "go test ./...", "tox -e py", ".venv/bin/pytest", "venv/bin/pytest -q"]
)
def test_a_projects_usual_commands_are_bash(command):
    detection = detect_language(command)
    assert (detection.language, detection.sure) == (Language.BASH, True)


def test_it_says_when_it_guesses_or_cannot_tell():
    guess, prose = detect_language("launch(rocket)"), detect_language("Here is what I would do next.")
    assert (guess.language, guess.sure) == (Language.PYTHON, False)
    assert "guess" in guess.message
    assert prose.language is None
    assert "cannot tell which language" in prose.message


@given(st.text())
def test_any_text_gets_a_language_or_a_message(code):
    detection = detect_language(code)
    assert detection.message or (detection.language and detection.sure)


def test_python_never_loads_tree_sitter():
    program = """
import sys
from helse_desktop.auditing.audit import audit_code
from helse_desktop.auditing.detection import detect_language
from helse_desktop.model.policy import Policy
for code in ("print(1)", "print(1", "import subprocess; subprocess.run(['rm', 'a'])"):
    audit_code(code, detect_language(code).language, Policy())
sys.exit("tree_sitter" in sys.modules)
"""
    assert subprocess.run([sys.executable, "-c", program], check=False).returncode == 0
