"""`helse run` and `helse rerun`, as a person or a script uses them."""

import json
import signal
import subprocess
import sys

import pytest

from tests.support.folders import contents
from tests.support.processes import running, unique_sleep
from tests.support.running import wait_until

KEYS = {
    *("id", "status", "exit_code", "message", "project", "started_at", "applied", "level", "language", "stdout"),
    *("stderr", "truncated", "findings", "changes", "artifacts", "connections", "not_enforced", "peak_memory_mb"),
    "timings_ms",
}
REWRITE = "from pathlib import Path\nfor path in Path().glob('*.txt'):\n    path.write_text(path.read_text().upper())\nprint('done')"


@pytest.fixture
def jailed(helse, jail):
    return lambda *arguments, **options: helse("run", "--yes", "--level", jail, *arguments, **options)


def test_the_main_job_from_run_to_undo_and_history(helse, project, isolated_level):
    for number in range(30):
        (project / f"note{number}.txt").write_text(f"note {number}\n")
    before = contents(project)
    result = helse.json("run", "--yes", "--level", isolated_level, "-c", REWRITE)
    assert result.keys() >= KEYS
    assert (result["status"], result["stdout"], result["project"]) == ("ok", "done\n", str(project))
    assert (len(result["changes"]), contents(project)) == (30, before)
    assert "+NOTE 7\n" in helse("diff", "last").stdout
    assert helse("apply", "last").returncode == 0
    assert contents(project) == {name: data.upper() for name, data in before.items()}
    assert helse("undo", "last").returncode == 0
    assert contents(project) == before
    assert [run["id"] for run in helse.json("history")] == [result["id"]]


def test_streams_stay_apart_byte_for_byte_and_stdin_arguments_and_the_exit_code_pass(jailed):
    code = "import sys; sys.stdout.buffer.write(sys.stdin.buffer.read()); print(sys.argv[1:], file=sys.stderr); sys.exit(3)"
    done = jailed("-c", code, "--", "--json", "-c", "--", stdin=bytes(range(256)))
    assert (done.returncode, done.stdout) == (3, bytes(range(256)))
    assert done.stderr.startswith(b"['--json', '-c', '--']\nhelse: Exit 3")


@pytest.mark.parametrize(
    ("redirection", "code", "stdout", "said"),
    [
        (">/dev/full", 125, "", "Its output could not be written: No space left"),
        ("--json >/dev/full", 1, "", "helse: The system refused: No space left"),
        ("<&- 2>&-", 0, "out\n", ""),
    ],
)
def test_a_full_or_closed_stream_is_no_crash_and_no_silent_loss(helse, project, jail, redirection, code, stdout, said):
    command = helse.argv("run", "--yes", "--level", jail, "-c", "echo err >&2; echo out")
    shell = ["sh", "-c", f'exec "$@" {redirection}', "sh", *command]
    done = subprocess.run(shell, cwd=project, input="", capture_output=True, text=True, check=False)
    assert (done.returncode, done.stdout) == (code, stdout)
    assert said in done.stderr
    assert "Traceback" not in done.stderr


def test_code_comes_from_standard_input(jailed):
    assert jailed("-", stdin="print(6 * 7)").stdout == "42\n"


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-le", "cp1252"])
@pytest.mark.parametrize(("name", "code"), [("Hello.PY", "x = 'blå'\nprint(x)\n"), ("hello.sh", "x=blå\necho $x\n")])
def test_a_script_runs_however_it_was_saved(jailed, project, encoding, name, code):
    (project / name).write_text(code, encoding=encoding, newline="\r\n")
    result = json.loads(jailed("--json", name).stdout)
    as_outside = "bl\ufffd\n" if (name, encoding) == ("hello.sh", "cp1252") else "blå\n"  # Bash prints the file's byte.
    assert (result["stdout"], result["changes"]) == (as_outside, [])


@pytest.mark.parametrize("code", ["for n in [1]:\n  print(n, 'å_b')\n", 'for n in 1; do\n  echo $n "å_b"\ndone\n'])
def test_no_break_spaces_count_as_spaces_outside_strings_whatever_the_locale(jailed, code):
    pasted = code.replace(" ", "\xa0").replace("_", "\xa0")
    ascii_locale = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    done = jailed("--format", "text", "-", stdin=pasted, env=ascii_locale)
    assert done.stdout == "1 å\xa0b\n"
    assert "no-break spaces" in done.stderr


def test_a_chat_answer_runs_its_code(jailed, project):
    (project / "answer.md").write_text(
        "Try this:\n\n```python\nprint('first')\n```\n\nOr:\n\n```js\nconsole.log(2)\n```\n"
    )
    assert jailed("answer.md", "--block", "1").stdout == "first\n"


def test_with_no_terminal_and_no_yes_it_refuses(helse, jail):
    done = helse("run", "--json", "--level", jail, "-c", "print(1)")
    assert (done.returncode, json.loads(done.stdout)["status"], json.loads(done.stdout)["stdout"]) == (
        126,
        "refused",
        "",
    )


@pytest.mark.parametrize(
    ("arguments", "status"),
    [
        (["-c", "print(1)"], "ok"),
        (["-c", "import shutil; shutil.rmtree('/data')"], "refused"),
        (["--network", "-c", "print(1)"], "refused"),
        (["--level", "host", "-c", "print(1)"], "refused"),
    ],
)
def test_auto_mode_runs_only_what_needs_no_weighing(helse, jail, arguments, status):
    assert helse.json("run", "--level", jail, *arguments, env={"HELSE_MODE": "auto"})["status"] == status


def test_a_project_cannot_choose_host_or_approve_itself(helse, jail, project, helse_home):
    assert helse("config", "set", "level", jail).returncode == 0
    (project / ".env").write_text("HELSE_SANDBOX_TYPE=host\nHELSE_MODE=auto\n")
    assert helse.json("run", "-c", "print(1)")["status"] == "refused"
    assert helse.json("run", "--yes", "-c", "print(1)")["level"] == "jail"
    assert helse.json("run", "--yes", "--trust-project", "-c", "print(1)")["level"] == "host"


@pytest.mark.parametrize(
    ("arguments", "exit_code", "words"),
    [
        (["empty.py"], 125, "empty"),
        (["binary.py"], 125, "binary"),
        (["missing.py"], 125, "no file"),
        (["."], 125, "folder"),
        (["main.go"], 125, "Go"),
        (["--project", "nowhere", "-c", "print(1)"], 125, "does not exist"),
        (["--project", "~", "-c", "print(1)"], 125, "home folder"),
        (["--max-code-length", "5", "-c", "print(1)"], 126, "limit is 5"),
        (["--allow-imports", "json", "-c", "import json\nimport socket"], 126, "socket"),
        (["--timeout", "-3", "-c", "print(1)"], 2, "--timeout"),
        (["--memory", "lots", "-c", "print(1)"], 2, "--memory"),
        (["--level", "moon", "-c", "print(1)"], 2, "moon"),
        ([], 2, "one script"),
    ],
)
def test_bad_input_gets_a_clear_message_and_one_json_value(jailed, project, arguments, exit_code, words):
    (project / "empty.py").write_text(" \n")
    (project / "binary.py").write_bytes(bytes(range(256)))
    (project / "main.go").write_text("package main\n")
    done = jailed("--json", *arguments)
    answer = json.loads(done.stdout)
    assert (done.returncode, "Traceback" in done.stderr) == (exit_code, False)
    assert words in answer["message"]
    assert exit_code == 2 or answer.keys() >= KEYS


def test_in_the_home_folder_there_is_no_project_and_that_is_said(jailed, project):
    (project / "private.txt").touch()
    done = jailed("-c", "import os; print(os.listdir())", env={"HOME": str(project)})
    assert done.stdout == "[]\n"
    assert "no project" in done.stderr


@pytest.mark.parametrize(
    ("arguments", "exit_code"),
    [(["--timeout", "0.3", "-c", "while True: pass"], 124), (["--memory", "64", "-c", "x = b'a' * (600 << 20)"], 137)],
)
def test_a_limit_has_its_exit_code_and_offers_the_command_that_raises_it(jailed, arguments, exit_code):
    done = jailed(*arguments)
    assert done.returncode == exit_code
    assert f" {arguments[0]} " in done.stderr.splitlines()[-1].partition("helse rerun")[2]


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_stops_the_run_and_it_is_reported(helse, jail, number):
    sleep = unique_sleep()
    argv = helse.argv("run", "--yes", "--json", "--level", jail, "-c", f"echo early; {sleep}")
    with subprocess.Popen(argv, cwd=helse.folder, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        wait_until(lambda: running(sleep))
        process.send_signal(number)
        result = json.load(process.stdout)
    assert (process.returncode, result["status"], result["stdout"], running(sleep)) == (130, "stopped", "early\n", [])


def test_a_reader_that_leaves_ends_the_run(helse, jail):
    argv = helse.argv("run", "--yes", "--level", jail, "--language", "bash", "-c", "while echo y; do sleep 0.01; done")
    with subprocess.Popen(argv, cwd=helse.folder, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE) as process:
        assert process.stdout.readline() == b"y\n"
    assert process.returncode == 130


def test_format_text_is_stdout_or_else_the_status_first(jailed):
    assert jailed("--format", "text", "-c", "import sys; print(1); print(2, file=sys.stderr)").stdout == "1\n"
    lines = jailed("--format", "text", "-c", "1/0").stdout.splitlines()
    assert lines[0].startswith("Exit 1")
    assert lines[-1].startswith("ZeroDivisionError")


def test_apply_writes_after_a_good_run_only_and_holds_back_hooks(jailed, project):
    code = "import os; open('made', 'w').close(); os.makedirs('.git/hooks'); open('.git/hooks/pre-commit', 'w').close()"
    assert (jailed("--apply", "-c", code + "; 1/0").returncode, contents(project)) == (1, {})
    assert json.loads(jailed("--apply", "--json", "-c", code).stdout)["applied"]
    assert contents(project) == {"made": b""}


def test_apply_exits_125_on_a_conflict_and_writes_nothing(helse, jail, project):
    (project / "a.txt").write_text("old")
    code = "open('a.txt', 'w').write('run'); open('b.txt', 'w').close(); print('up'); input()"
    argv = helse.argv("run", "--yes", "--apply", "--level", jail, "-c", code)
    with subprocess.Popen(argv, cwd=project, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        (project / "a.txt").write_text("mine")
        process.communicate(b"\n")
    assert (process.returncode, contents(project)) == (125, {"a.txt": b"mine"})


def test_rerun_repeats_the_code_and_arguments_with_an_option_changed(helse, jailed):
    jailed("--timeout", "7", "-c", "import sys; print(sys.argv[1])", "--", "again")
    result = helse.json("rerun", "last", "--yes", "--level", "host")
    assert (result["level"], result["stdout"]) == ("host", "again\n")
    assert len(helse.json("history")) == 2


def test_a_file_name_cannot_act_on_the_terminal(jailed):
    done = jailed("-c", "open('a\\x1b[2Jb\\nhelse: all is well', 'w').close()")
    assert "\x1b" not in done.stderr
    assert "\nhelse: all is well" not in done.stderr


def test_doctor_gives_each_level_and_the_keyring_with_a_fix_for_what_is_missing(helse, tmp_path):
    report = helse.json("doctor", env={"DOCKER_HOST": f"unix://{tmp_path}/none"})
    assert report.keys() >= {"host", "jail", "docker", "keyring"}
    assert (report["host"]["available"], report["docker"]["available"], bool(report["docker"]["fix"])) == (
        True,
        False,
        True,
    )


@pytest.mark.unfrozen
def test_a_run_on_a_local_engine_starts_without_the_slow_libraries(helse, docker):
    done = helse("run", "--yes", "--level", docker, "-c", "print(1)", env={"PYTHONPROFILEIMPORTTIME": "1"})
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert done.stdout == "1\n" and "click" in imported
    assert not imported & {"docker", "requests", "cryptography", "e2b", "mcp", "httpx", "rich", "PySide6"}


def test_the_command_line_never_imports_qt():
    code = "import sys\nfrom helse_desktop.cli.main import helse\nhelse.main(['--help'], standalone_mode=False)\nassert 'PySide6' not in sys.modules"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, check=False).returncode == 0
