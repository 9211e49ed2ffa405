"""Tab completion, as a shell asks for it and in each real shell."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from click.shell_completion import ShellComplete

from helse_desktop.access.credentials.secret import Secret
from helse_desktop.access.tools.catalog import Catalog
from helse_desktop.access.tools.databases.source import DatabaseSource
from helse_desktop.cli.main import helse as root
from helse_desktop.runs.approval import APPROVED_AHEAD
from helse_desktop.runs.plan import Request
from helse_desktop.service.core import Service
from tests.support.past_runs import record

# Each prints the words that the shell would offer after `helse run --level n`.
SHELLS = {
    "bash": """
        eval "$(helse completion bash)"
        COMP_WORDS=(helse run --level n) COMP_CWORD=3
        $(complete -p helse | grep -o '_helse[a-z_]*') helse
        echo "${COMPREPLY[@]}"
    """,
    # Outside its line editor zsh has no compadd, so this one stands in for it.
    "zsh": """
        autoload compinit && compinit -D -u
        eval "$(helse completion zsh)"
        compadd() { print -l ${(P)@[-1]} }
        words=(helse run --level n) CURRENT=4
        $_comps[helse]
    """,
    "fish": "helse completion fish | source; complete --do-complete 'helse run --level n'",
}


@pytest.fixture
def tab(project, monkeypatch):
    monkeypatch.chdir(project)

    def complete(line):
        *words, incomplete = line.split(" ")
        return ShellComplete(root, {}, "helse", "_HELSE_COMPLETE").get_completions(words, incomplete)

    return complete


def words(items):
    return [item.value for item in items]


@pytest.mark.parametrize("shell", SHELLS)
def test_each_shell_completes_with_the_printed_script(shell, tmp_path):
    if not shutil.which(shell):
        pytest.skip(f"{shell} is not installed.")
    environ = {**os.environ, "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}", "HOME": str(tmp_path)}
    bare = ["--no-config"] if shell == "fish" else []
    done = subprocess.run([shell, *bare, "-c", SHELLS[shell]], env=environ, capture_output=True, text=True)
    assert done.stdout.split() == ["nsjail"], done.stderr


def test_the_commands_are_offered_without_being_imported():
    code = "import sys\nfrom helse_desktop.cli.main import main\ntry: main()\nfinally: print(*sys.modules)"
    environ = {**os.environ, "_HELSE_COMPLETE": "bash_complete", "COMP_WORDS": "helse ", "COMP_CWORD": "1"}
    printed = subprocess.check_output([sys.executable, "-c", code], env=environ, text=True).split()
    assert {"plain,run", "plain,doctor", "plain,desktop-entry"} <= set(printed)
    assert "helse_desktop.cli.run" not in printed and "helse_desktop.service.core" not in printed


def test_exec_is_offered_programs_then_files_and_the_names_of_variables(tab):
    assert "bash" in words(tab("exec -- bas"))
    assert [item.type for item in tab("exec -- cat x")] == ["file"]
    assert "PATH" in words(tab("exec --env PA"))


async def test_this_projects_runs_are_offered_newest_first_with_harmless_titles(tab, service, project, tmp_path):
    history = service.parts.history
    assert tab("show ") == []
    record(history, project, id="aa11", name="old.py", path="old.py")
    record(history, project, id="ab22", name="two\nlines\x1b[2J.py", path="x.py")
    record(history, tmp_path, id="ac33")
    for command in ("show", "diff", "apply", "undo", "rerun", "delete aa11", "compare last", "history --before"):
        assert words(tab(f"{command} ")) == ["last", "ab22", "aa11"], command
    (newest,) = tab("show ab")
    assert newest.help.startswith("two lines") and newest.help.isprintable()


async def test_secrets_are_offered_without_their_key(tab, monkeypatch):
    async with Service({**os.environ, "HELSE_PASSPHRASE": "a long passphrase"}) as service:
        await service.secrets.save(Secret("GITHUB", hosts=("api.example.org",)), "a-secret-value")
    for line in ("run --secret ", "run --env-secret G", "secret rm "):
        assert words(tab(line)) == ["GITHUB"]


async def test_workspaces_workflows_and_databases_are_offered_by_name(tab, service, jail):
    await service.workspaces.create("reports")
    plan = await service.prepare(Request("print(1)", workspace="reports", options={"level": jail}))
    await service.workflows.save("nightly", plan.request, APPROVED_AHEAD)
    Catalog(service.parts.database).databases.put("sales", DatabaseSource("sales", "sqlite:///sales.db"))
    offered = {
        "run --workspace ": ["reports"],
        "shell -w r": ["reports"],
        "workspace upload ": ["reports"],
        "workspace create ": [],
        "workflow run ": ["nightly"],
        "database query ": ["sales"],
        "run --database ": ["sales"],
    }
    assert {line: words(tab(line)) for line in offered} == offered


def test_settings_and_their_values_are_offered(tab):
    assert words(tab("run --mount read")) == ["read-only", "read-write"]
    assert words(tab("config set the")) == ["theme"]
    assert words(tab("config set theme ")) == ["system", "light", "dark"]
    assert words(tab("config set network ")) == ["on", "off"]
    assert tab("config set nonsense ") == []


def test_paths_are_left_to_the_shell(tab):
    assert [item.type for item in tab("run ")] == ["file"]
    assert [item.type for item in tab("run --project ")] == ["dir"]


def test_a_damaged_database_is_not_set_aside_in_silence(tab, helse_home, capsys):
    (helse_home / "state").mkdir()
    (helse_home / "state/helse.sqlite3").write_bytes(b"not a database" * 500)
    assert tab("show ") == []
    assert "was damaged" in capsys.readouterr().err


def test_a_home_that_cannot_be_used_offers_nothing(tab, tmp_path, monkeypatch):
    (tmp_path / "a file").touch()
    monkeypatch.setenv("HELSE_HOME", str(tmp_path / "a file"))
    assert tab("show ") == []
