"""A script runs with the bytes that it has outside, and those say nothing but what was audited."""

import json
import shutil
import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from helse_desktop.auditing.audit import audit_code
from helse_desktop.auditing.source import with_line_ends
from helse_desktop.model.languages import Language
from helse_desktop.model.policy import Policy

SCRIPTS = {
    "lone.sh": b"printf '%s' 'a\rb' \"c\rd\" e\rf\necho # x\recho hidden\n",
    "one-line.sh": b"printf %s 'a\rb'",
    "quoted-end.sh": b"printf %s 'a\r\nb'\ncat <<END\nHost: x\r\n\r\nEND\n",
    "latin.sh": b"echo 'bl\xe5b\xe6r \x80'\ncat \"$0\"\n",
    "latin.py": b"# coding: latin-1\nprint(ascii('bl\xe5'), open(__file__, 'rb').read())\n",
    "japanese.py": "# coding: shift_jis\nprint(ascii('表示ソフト'))\n".encode("shift_jis"),
    "latin.js": b"console.log('bl\xe5')\n",
    "lone.py": b"# x\rprint(1)\nprint('''a\rb''')\n",
    "lone.js": b"// x\rconsole.log(1)\nconsole.log(`a\rb`)\n",
}
PROGRAMS = {"sh": "bash", "py": sys.executable, "js": "node"}


def outside(path):
    program = shutil.which(name := PROGRAMS[path.suffix[1:]]) or pytest.skip(f"This machine has no {name}.")
    return subprocess.run([program, path], capture_output=True, check=True).stdout


@pytest.mark.parametrize("name", SCRIPTS)
def test_a_script_and_its_rerun_print_what_they_do_outside(helse, project, jail, name):
    (project / name).write_bytes(SCRIPTS[name])
    expected = outside(project / name)
    assert helse("run", "--yes", "--level", jail, name, stdin=b"").stdout == expected
    (project / name).unlink()
    assert helse("rerun", "--yes", "last", stdin=b"").stdout == expected
    assert helse("show", "last", "--code", stdin=b"").stdout == (
        SCRIPTS[name].replace(b"\r", b"\n") if name in ("lone.py", "lone.js") else SCRIPTS[name]
    )


@pytest.mark.parametrize("name", ["lone.sh", "latin.sh", "latin.py"])
def test_a_workflow_prints_what_its_script_does_outside(helse, project, jail, name):
    (project / name).write_bytes(SCRIPTS[name])
    assert helse("workflow", "save", "job", name, "--yes", "--level", jail).returncode == 0
    done = helse("workflow", "run", "job", stdin=b"")
    assert done.stdout == outside(project / name)
    assert b"has changed" not in done.stderr + helse("workflow", "show", "job", stdin=b"").stdout


@pytest.mark.parametrize("ends", [("\r\n", "\r\n"), ("\n", "\r\n"), ("\r\n", "\n"), ("\r", "\r")])
def test_returns_that_only_end_lines_still_work_in_bash(helse, jail, ends):
    code = "if true; then{}echo 'a'; fi{}".format(*ends).encode()
    assert helse("run", "--yes", "--level", jail, "--language", "bash", "-", stdin=code).stdout == b"a\n"


def test_bytes_that_node_would_read_as_a_line_end_do_not_start_code(helse, project, jail):
    (project / "a.js").write_bytes(b"// caf\xe9 \xe2\x80\xa8console.log('hidden')\nconsole.log(1)\n")
    done = helse("run", "--yes", "--level", jail, "a.js")
    assert (done.stdout, "runs as UTF-8" in done.stderr) == ("1\n", True)


@pytest.mark.parametrize(
    ("language", "code", "runs"),
    [
        (Language.BASH, "echo a\r#; rm -rf ./*\n", True),
        (Language.BASH, "echo a \\\r\nrm -rf ./*\necho 'a\r\nb'\n", True),
        (Language.BASH, "echo a # b\rrm -rf ./*\n", False),
        (Language.BASH, "python3 -c '# a\rimport shutil; shutil.rmtree(\".\")'\n", True),
        (Language.PYTHON, "# a\rimport shutil; shutil.rmtree('.')\n", True),
        (Language.JAVASCRIPT, "// a\rrequire('fs').rmSync('.', {recursive: true})\n", True),
    ],
)
def test_the_audit_reads_a_return_as_the_interpreter_does(language, code, runs):
    assert audit_code(code, language, Policy()).needs_attention is runs


def test_the_audit_reads_a_module_in_the_encoding_that_it_names(helse, project):
    code = "# coding: shift_jis\nname = '表'; import shutil; shutil.rmtree('.')  # '\n"
    (project / "helper.py").write_bytes(code.encode("shift_jis"))
    assert json.loads(helse("audit", "--json", "-c", "import helper").stdout)["findings"]


@given(st.text("a'\"# \r\n"), st.sampled_from(Language))
def test_code_that_is_run_again_is_not_changed_again(text, language):
    code = with_line_ends(text, language)
    assert with_line_ends(code, language) == code


def test_a_comparison_tells_a_return_from_a_line_end(helse, jail):
    runs = [helse.json("run", "--yes", "--level", jail, "--language", "bash", "-c", f": 'a{end}b'") for end in "\n\r"]
    assert ": 'a\\rb'" in helse("compare", *(run["id"] for run in runs)).stdout
