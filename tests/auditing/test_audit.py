import ast
import gc
import subprocess
import sys
from unittest import mock

import pytest
import uv
from hypothesis import given, settings
from hypothesis import strategies as st

from helse_desktop.auditing import report, trees
from helse_desktop.auditing.audit import MAX_LENGTH, audit_code
from helse_desktop.auditing.audit_misses import unforeseen
from helse_desktop.auditing.distributions import distribution_of, npm_package_of
from helse_desktop.auditing.python.parsing import parse_exactly
from helse_desktop.auditing.revisions import compare
from helse_desktop.model.findings import Needs, Severity
from helse_desktop.model.languages import Language
from helse_desktop.model.policy import Level, Mount, Policy
from tests.auditing.samples import KEY, SAMPLES


def audit(code, language=Language.PYTHON, project=None, path=None, **policy):
    return audit_code(code, language, Policy(**policy), project=project, path=path)


def found(result):
    return [(finding.line, finding.rule) for finding in result.findings]


@pytest.mark.parametrize(
    ("code", "policy", "words"),
    [
        ("rm a", {"level": Level.DOCKER}, "Deletes “a”. Affects only the copy"),
        ("rm a", {"level": Level.JAIL, "mount": Mount.READ_ONLY}, "Will be blocked"),
        ("rm a", {"level": Level.JAIL, "mount": Mount.READ_WRITE}, "Will really delete in your project"),
        ("rm a", {"mount": Mount.NONE}, "only an empty folder"),
        ("rm a", {"level": Level.HOST}, "on Host it can leave that folder"),
        ("rm ~/a", {"level": Level.DOCKER}, "Will be blocked"),
        ("rm ~/a", {"level": Level.HOST}, "Will really delete"),
        ("rm -r /", {"mount": Mount.READ_WRITE}, "Will really delete in your project"),
        ("curl a.example", {}, "Contacts a.example. Will be blocked, unless you allow"),
        ("curl a.example", {"allowed_hosts": ("b.example",)}, "Will be blocked"),
        ("curl https://API.a.example/b", {"allowed_hosts": ("*.a.example:443",)}, "you allowed it"),
        ("curl a.example:8080", {"allowed_hosts": ("a.example:443",)}, "Will be blocked"),
        ("curl a.example b.example", {"allowed_hosts": ("a.example",)}, "Only b.example will be blocked"),
        ("curl 10.1.2.3", {"allowed_hosts": ("*",)}, "Will be blocked: a private address"),
        ("curl host.helse.internal:8000", {"allowed_hosts": ("*",)}, "your own machine. Will be blocked"),
        ("curl localhost:8000", {}, "the sandbox itself"),
        ("ssh a.example", {"allowed_hosts": ("a.example",)}, "Will really connect"),
        (
            "ssh a.example",
            {"allowed_hosts": ("a.example",), "secrets": ("A",)},
            "A host that has a secret takes only HTTP",
        ),
        ("ssh a.example", {"allowed_hosts": ("a.example",), "level": Level.DOCKER, "runtime": "runsc"}, "only if"),
        ("ping a.example", {"allowed_hosts": ("a.example",)}, "only TCP gets out"),
        ("curl a.example", {"network": True}, "Will really connect"),
        ("echo $API_KEY", {"env_secrets": ("API_KEY",)}, "really see the value"),
        ("echo $API_KEY", {"secrets": ("API_KEY",)}, "placeholder"),
        ("while :; do :; done", {"timeout_s": 5}, "stopped after 5 s"),
    ],
)
def test_a_finding_is_worded_for_the_policy(code, policy, words):
    (finding,) = audit(code, Language.BASH, **policy).findings
    assert words in finding.message


def test_needs_sum_up_what_the_code_reads_writes_contacts_and_imports():
    code = """import os, cv2, requests, subprocess
from sklearn.svm import SVC
BASE = "https://me:pw@api.a.example:8443"
rows = open("data/in.csv").read()
for name in rows.split():
    open(f"out/{name}.txt", "w").write(requests.get(BASE + "/" + name, auth=os.getenv("API_TOKEN")).text)
subprocess.run(["pip", "install", "rich==13.0"])
"""
    assert audit(code).needs == Needs(
        reads=("data/in.csv",),
        writes=("out/*.txt",),
        hosts=("api.a.example:8443",),
        packages=("opencv-python-headless", "requests", "scikit-learn", "rich==13.0"),
        secrets=("API_TOKEN",),
        programs=("pip",),
    )


def test_an_import_name_becomes_the_name_that_an_installer_knows():
    assert [distribution_of(name) for name in ("PIL.Image", "yaml", "os.path", "a;b")] == [
        "Pillow",
        "PyYAML",
        None,
        None,
    ]
    specifiers = ("@a/b/c", "lodash/fp", "fs/promises", "node:sqlite", "./a")
    assert [npm_package_of(name) for name in specifiers] == ["@a/b", "lodash", None, None, None]


def test_a_message_shows_no_key_and_no_control_character():
    result = audit(f"import os\nos.system('tool --token {KEY}')\nos.remove('a\\x1b[2J')")
    assert all(KEY not in finding.message and "\x1b" not in finding.message for finding in result.findings)
    assert {"secret-in-code", "start-process", "delete-file"} <= {finding.rule for finding in result.findings}


def test_hidden_code_is_decoded_and_audited():
    code = "import base64, os\nos.system(base64.b64decode('cm0gLXJmIH4=').decode())"
    assert {"encoded-code", "delete-outside"} <= {finding.rule for finding in audit(code).findings}


@pytest.mark.parametrize(
    ("language", "name", "module", "script"),
    [
        (
            Language.PYTHON,
            "lib/tidy.py",
            "import os\ndef wipe(p): os.remove(p)",
            "from lib import tidy\ntidy.wipe('/a')",
        ),
        (Language.PYTHON, "lib/__init__.py", "import os, lib\nos.remove('/a')", "import lib"),
        (
            Language.JAVASCRIPT,
            "tidy.js",
            "const fs = require('fs')\nmodule.exports = { wipe: (p) => fs.unlinkSync(p) }",
            "require('./tidy').wipe('/a')",
        ),
        (
            Language.TYPESCRIPT,
            "tidy.ts",
            "import fs from 'fs'\nexport function wipe(p: string) { fs.unlinkSync(p) }",
            "import { wipe } from './tidy.js'\nwipe('/a')",
        ),
        (Language.BASH, "tidy.sh", "source tidy.sh\nrm /a", ". ./tidy.sh"),
        (Language.BASH, "tidy.sh", 'true\nwipe() { rm "$1"; }', "source tidy.sh\nwipe /a"),
        (Language.BASH, "tidy.py", "import os\nif __name__ == '__main__': os.remove('/a')", "python3 tidy.py"),
    ],
)
def test_a_project_module_is_audited_at_the_line_that_brings_it_in(project, language, name, module, script):
    (project / name).parent.mkdir(exist_ok=True)
    (project / name).write_text(module)
    result = audit("\n" + script, language, project)
    assert [(f.line, f.rule, f.source) for f in result.findings] == [(2, "delete-outside", f"{name}:2")]
    assert result.needs.packages == ()


def test_an_import_for_type_checkers_needs_no_package_and_the_code_beside_it_is_still_read():
    result = audit("import os, typing\nif typing.TYPE_CHECKING:\n    import yaml\n    os.remove('/a')\nimport rich")
    assert (result.needs.packages, [finding.rule for finding in result.findings]) == (("rich",), ["delete-outside"])


def test_a_scripts_own_folder_is_where_its_modules_and_files_are(project):
    (project / "tools").mkdir()
    (project / "tools/near.py").write_text("open('a', 'w')\nif __name__ == '__main__':\n    open('b', 'w')")
    code = "import near, pathlib\n(pathlib.Path(__file__).parent.parent / 'c').touch()"
    assert audit(code, project=project, path=project / "tools/go.py").needs.writes == ("a", "c")


def test_a_module_that_links_out_of_the_project_is_not_read(project, tmp_path):
    (tmp_path / "private.py").write_text("open('private-name')")
    (project / "linked.py").symlink_to(tmp_path / "private.py")
    result = audit("import linked", project=project)
    assert found(result) == [(1, "not-analysed")]


def test_a_syntax_error_is_a_finding_at_its_line_and_the_rest_is_still_read():
    result = audit("import os\nfor a in b\n    os.remove('a')\n")
    assert found(result) == [(2, "syntax-error"), (3, "delete-file")]
    assert not result.analysed
    assert result.summary.startswith("Not fully analysed")


@pytest.mark.parametrize(
    "newer",
    [
        "type Pair[T] = tuple[T, T]\n",
        "def first[\n  T: (int, str)](a: list[T]) -> T: ...",
        "class Box[T = int]: ...\n",
        'a = f"{b["c"]!r:>{width}} {"\\n".join(d)}"\n',
        'a = f"{\nb}"',
        "a = t'{b}'\n",
        "try: pass\nexcept KeyError, OSError: pass",
    ],
)
def test_newer_python_is_no_error_and_is_audited_with_its_lines_in_place(newer):
    result = audit(f'import os\n{newer}\nprint(f"{{os.remove("a")}}")')
    assert result.analysed
    assert [pair for pair in found(result) if pair[1] not in ("newer-syntax", "undefined-name")] == [(4, "delete-file")]
    assert sys.version_info >= (3, 12) or found(result)[0][1] == "newer-syntax"


def test_an_error_after_newer_syntax_is_reported_at_its_own_line():
    assert found(audit("type A = int\n\nprint(1 +)")) == [(3, "syntax-error")]


def test_imports_that_are_not_allowed_are_refused_by_name_and_line(project):
    (project / "mine.py").write_text("import json\nimport socket")
    code = (
        "from __future__ import annotations\nimport json.tool, mine\nfrom os import path\ndef f():\n    import ctypes"
    )
    result = audit(code + "\n__import__('pty')", project=project, allowed_imports=("json", "os.path"), validation=False)
    assert "socket (mine.py:2), ctypes (line 5) and pty (line 6)," in result.refusal
    assert result.findings == ()
    assert audit(code, project=project).refusal == ""
    assert "jsonschema" in audit("import jsonschema", allowed_imports=("json",)).refusal


def test_code_past_a_limit_is_never_shown_as_clean(monkeypatch):
    too_long = audit("a = 1\n" * 10, max_code_length=20)
    assert "limit is 20" in too_long.refusal
    assert found(too_long) == found(audit("#" * (MAX_LENGTH + 1), max_code_length=10**9)) == [(1, "not-analysed")]
    monkeypatch.setattr(report, "MAX_SECONDS", -1)
    assert "gave up" in audit("a = 1\n" * 100).findings[0].message


@pytest.mark.parametrize(
    ("language", "code"),
    [
        (Language.PYTHON, "a" + ".b()" * 5000),
        (Language.PYTHON, "-" * 50_000 + "1"),
        (Language.PYTHON, "a = 'exec(a)'\n" + "exec(" * 150 + "a" + ")" * 150 + "\n" + "if a:\n" * 3),
        (Language.TYPESCRIPT, "() => " * 3000 + "(" * 3000 + "1" + ")" * 3000),
        (Language.BASH, "echo " + "$(" * 3000 + "a" + ")" * 3000),
        (Language.BASH, "eval " * 50 + "ls"),
    ],
    ids=range(6),
)
def test_deep_nesting_gets_a_message(language, code):
    result = audit(code, language)
    assert not result.analysed
    assert result.needs_attention


def test_a_parse_that_takes_too_long_is_given_up(monkeypatch):
    monkeypatch.setattr(trees, "MAX_PARSE_SECONDS", -1)
    assert "gave up" in audit("a; " * 5000, Language.BASH).findings[0].message


def test_a_huge_pipeline_is_not_parsed_but_a_table_is():
    assert "pipeline of more than" in audit("(a; b) |\n" * 1500, Language.BASH).findings[0].message
    assert audit("cat <<E\n" + "| a | b |\n" * 1500 + "E", Language.BASH).analysed


def test_no_syntax_tree_is_left_for_the_collector():
    def definitions():
        return sum(isinstance(kept, ast.FunctionDef) and kept.name == "marker" for kept in gc.get_objects())

    gc.disable()
    try:
        audit("def marker(): return marker")
        assert definitions() == 0
    finally:
        gc.enable()


def test_text_that_is_not_ascii_keeps_its_lines_and_paths():
    result = audit("// æøå 😀\n" * 2000 + "require('fs').unlinkSync('blå/😀')", Language.JAVASCRIPT)
    assert (found(result), result.needs.writes) == ([(2001, "delete-file")], ("blå/😀",))


def test_values_that_double_at_each_line_stay_small():
    code = "import os\na = 'x'\nb = [a]\n" + "a = a + a if c else a + 'y'\nb = [b, b]\n" * 200 + "os.remove('/' + a)"
    assert "delete-outside" in [finding.rule for finding in audit(code).findings]


_PIECES = sorted(
    {piece for sides in SAMPLES.values() for side in sides for _, code in side for piece in code[:99].split(" ")}
)


@given(st.sampled_from(Language), st.text() | st.lists(st.sampled_from([*_PIECES, "\n"])).map(" ".join))
def test_any_text_can_be_audited_and_its_line_ends_do_not_matter(language, code):
    code = code.replace("\r", "").lstrip("\ufeff")
    result = audit(code, language)
    assert not any("fault of its own" in finding.message for finding in result.findings)
    assert all(1 <= finding.line <= code.count("\n") + 1 for finding in result.findings)
    assert audit("\ufeff" + code.replace("\n", "\r\n"), language) == result


def test_hindsight_names_only_what_the_audit_did_not_foresee():
    result = audit("import requests\nopen(f'out/{a}.csv', 'w')\nopen('b', 'w')\nrequests.get('https://a.example')")
    changes = [("out/1.csv", "added"), ("out/1.txt", "added"), ("b", "deleted"), ("c\n", "modified")]
    assert unforeseen(result, changes, ["A.example:443", "b.example"]) == [
        "Created out/1.txt",
        "Deleted b",
        "Changed c\\n",
        "Tried to contact b.example",
    ]
    assert unforeseen(result, [(f"f{n}", "added") for n in range(30)], [])[-1] == "Created f4 and 25 more"


def test_hindsight_knows_that_a_folder_or_a_pattern_covers_its_files():
    result = audit("rm -r out; find . -name '*.log' -delete", Language.BASH)
    assert unforeseen(result, [(path, "deleted") for path in ("out/a/b", "a.log", "d/e/a.log")], []) == []


@pytest.mark.parametrize(
    ("code", "message"),
    [
        ("mv ~/a.txt .", "Moves or renames ~/a.txt, outside the project. Will really move it, with no undo."),
        ("mv ~/a.txt /dev/null", "Deletes ~/a.txt, outside the project. Will really delete, with no undo."),
    ],
)
def test_a_move_outside_the_project_is_called_one_and_is_as_grave_as_a_deletion(code, message):
    finding = audit(code, Language.BASH, level=Level.HOST).findings[0]
    assert (finding.rule, finding.severity, finding.message) == ("delete-outside", "danger", message)


def test_a_revision_tells_new_findings_from_those_that_only_moved():
    old = "import os\nos.remove('a')\nos.remove('b')\n"
    new = "import os\nimport time\nos.remove('a')\nos.remove('/b')\n"
    revision = compare(old, audit(old).findings, new, audit(new, level=Level.HOST).findings)
    assert [(finding.line, finding.rule) for finding in revision.new_findings] == [(4, "delete-outside")]
    assert [finding.action for finding in revision.gone_findings] == ["Deletes “b”."]
    assert revision.summary == "2 lines added, 1 removed. 1 new finding, 1 gone."
    assert revision.added_lines == (2, 4)


@given(st.lists(st.sampled_from("abc"), min_size=1), st.lists(st.sampled_from("abc"), min_size=1))
def test_a_revisions_counts_lead_from_the_old_script_to_the_new(old, new):
    revision = compare("\n".join(old), (), "\n".join(new), ())
    assert len(old) + len(revision.added_lines) - revision.removed_count == len(new)
    assert revision.is_changed == (old != new)


PYTHON_LINES = [
    *("a = 1", "if a:", "    b = 2", "else:", "try:", "except E:", "@wrap", "def f():", "class C: pass", "", "# note"),
    *("text = '''", "'''", "items = [", "one,", "]", "c = \\", "\tpass", "1 +"),
]


@settings(max_examples=400)
@given(st.lists(st.sampled_from(PYTHON_LINES), max_size=6), st.integers(1, 30))
def test_python_that_is_parsed_in_pieces_gives_the_tree_or_the_error_of_the_whole(lines, piece_length):
    def outcome(parse):
        try:
            return ast.dump(parse(code), include_attributes=True)
        except SyntaxError as error:
            return error.msg, error.lineno

    code = "\n".join(["import os", "@wrap", "def g():", "    return '''", "x'''", *lines, "last = [", "a]"])
    with mock.patch("helse_desktop.auditing.python.parsing._PIECE_LENGTH", piece_length):
        assert outcome(parse_exactly) == outcome(ast.parse)


def test_a_file_that_serves_several_shells_has_no_warning_and_is_read_to_its_end(project):
    subprocess.run([uv.find_uv_bin(), "venv", "-q", "--offline", "-p", sys.executable, project / ".venv"], check=True)

    def warnings():
        result = audit_code(". .venv/bin/activate", Language.BASH, Policy(), project=project)
        return [finding.rule for finding in result.findings if finding.severity is not Severity.INFO]

    assert warnings() == []
    with (project / ".venv/bin/activate").open("a") as file:
        file.write('\necho "${(%):-%x}"; rm /a\n$(which rm) /b\n')
    assert warnings()[0] == "delete-outside"
    assert len(warnings()) == 2
