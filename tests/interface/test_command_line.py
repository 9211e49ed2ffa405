"""The commands that need nothing but this machine: their options, settings, exit codes and JSON."""

import itertools
import json
import pkgutil
import re
import signal
import subprocess
import sys
import tomllib
from pathlib import Path

from tests.interface import samples
from tests.interface.record import ROOT
from tests.interface.shapes import json_shape
from tests.support.package_servers import index, wheel  # noqa: F401

HOST = ("--yes", "--level", "host")
NOTES_SERVER = ROOT / "tests/support/notes_server.py"

# Values that are not the defaults, in each of their spellings.
VARIABLES = {
    "HELSE_SANDBOX_TYPE": "host local jail nsjail bwrap bubblewrap docker e2b auto",
    "HELSE_LANGUAGE": "python py python3 javascript js node typescript ts bash sh auto",
    "HELSE_MOUNT": "read-only readonly read-write readwrite none review",
    "HELSE_TIMEOUT": "5 1.5 500ms 3s 2min 1h",
    "HELSE_MEMORY_MB": "256 300MB 2GB 1,000",
    "HELSE_PROCESSES": "20",
    "HELSE_DISK_MB": "100 1GB",
    "HELSE_MAX_OUTPUT_MB": "3",
    "HELSE_MAX_CODE_LENGTH": "5000",
    "HELSE_ALLOWED_IMPORTS": "json,os.path",
    "HELSE_VALIDATION": "off false no 0",
    "HELSE_NETWORK": "on true yes 1",
    "HELSE_ALLOWED_HOSTS": "a.test,b.test:8080 *.c.test",
    "HELSE_DATABASES": "shop",
    "HELSE_TOOLS": "fetch_url",
    "HELSE_IMAGE": "own:1",
    "HELSE_RUNTIME": "runsc",
    "HELSE_KEEP_CONTAINER": "on",
    "HELSE_MODE": "auto standard",
    "HELSE_BUILD_NETWORK": "builds",
    "HELSE_REGISTRY_IMAGE": "own.test/sandbox:1",
    "HELSE_IDLE_TIMEOUT": "60",
    "HELSE_HISTORY_RUNS": "50",
    "HELSE_HISTORY_DAYS": "7 2d",
    "HELSE_THEME": "dark light system auto",
}


def test_commands_and_options(seen):
    seen.update(json.loads(subprocess.check_output([sys.executable, Path(__file__).with_name("grammar.py")])))
    seen.assert_nothing_is_lost()


def test_programs(seen, helse, helse_home):
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    programs = project["scripts"] | project["gui-scripts"]
    seen["programs"] = [name for name, target in programs.items() if callable(pkgutil.resolve_name(target))]
    window = f"import pkgutil; pkgutil.resolve_name({programs['helse-desktop']!r})()"
    usage = subprocess.check_output([sys.executable, "-c", window, "--help"], text=True).partition("\n\n")[0]
    seen["helse-desktop"] = re.findall(r"\[(.*?)\]", usage)
    seen["--version"] = re.sub(r"\d\S*", "N", helse("--version").stdout)
    asked = {"_HELSE_COMPLETE": "bash_complete", "COMP_WORDS": "helse hist", "COMP_CWORD": "1"}
    seen["_HELSE_COMPLETE"] = helse(env=asked).stdout.split()
    seen["HELSE_HOME"] = str(Path(seen.command("config path")["path"]).relative_to(helse_home))
    seen.assert_nothing_is_lost()


def test_settings(seen, helse, project):
    seen.command("config", env={"HELSE_BUILD_NETWORK": ""})
    spellings = {name: values.split() for name, values in VARIABLES.items()}
    rounds = zip(*map(itertools.cycle, spellings.values()), strict=True)
    understood = {}
    for turn, values in enumerate(itertools.islice(rounds, max(map(len, spellings.values())))):
        key = {("E2B_API_KEY", "E2_API_KEY")[turn % 2]: "e2b_0123"}
        for name, each in helse.json("config", env=dict(zip(spellings, values, strict=True)) | key).items():
            if each["source"] == "environment":
                understood.setdefault(name, []).append(each["value"])
    seen["set by the environment"] = {
        name: ", ".join(f"{len(list(same))} x {value}" for value, same in itertools.groupby(values))
        for name, values in understood.items()
    }

    seen.command("config set", "timeout", "120")
    (project / ".env").write_text("HELSE_MEMORY_MB=4GB\n")
    seen.command("config trust", "--yes")
    in_force = helse.json("config")
    seen["set by files"] = {name: in_force[name] for name in ("timeout", "memory", "disk")}
    seen.command("config distrust")
    seen.command("config unset", "timeout")
    seen.command("config (nonsense)", env={"HELSE_TIMEOUT": "soon"}, exits=1)
    seen.assert_nothing_is_lost()


def test_the_choices_of_run_options(seen, helse):
    """These options check their own values, so their choices are not in the tree of commands."""
    levels = ("auto", "host", "jail", "nsjail", "bwrap", "docker", "e2b")
    languages = itertools.cycle(("auto", "python", "javascript", "typescript", "bash"))
    mounts = itertools.cycle(("review", "read-only", "read-write", "none"))
    for level, language, mount in zip(levels, languages, mounts, strict=False):
        options = f"--level {level} --language {language} --mount {mount}"
        seen[options] = helse("audit", *options.split(), "-c", "x=1").returncode
    seen.assert_nothing_is_lost()


def test_endings(seen, helse):
    seen.command("run (ok)", *HOST, "-c", "print(1)")
    seen.command("run (failed)", *HOST, "-c", "raise SystemExit(3)", exits=3)
    seen.command("run (signal)", *HOST, "-c", "import os; os.kill(os.getpid(), 15)", exits=143)
    seen.command("run (timed out)", *HOST, "--timeout", "0.1", "-c", "import time; time.sleep(60)", exits=124)
    seen.command("run (error)", *HOST, "absent.py", exits=125)
    seen.command("run (refused)", "--level", "host", "-c", "print(1)", exits=126)
    seen.command("run (limit)", *HOST, "--max-output", "1", "-c", "print('x' * 3_000_000); input()", exits=137)
    seen.command("run (usage)", "--no-such-option", exits=2)
    seen.command("show (no such run)", "ffffffff", exits=1)
    text = helse(
        "run", *HOST, "--format", "text", "-c", "import sys; print(sys.argv[1], input())", "--", "-a", stdin="b"
    )
    seen["--format text"] = text.stdout

    waiting = helse.argv("run", *HOST, "-c", "import time; print(flush=True); time.sleep(60)")
    with subprocess.Popen(waiting, cwd=helse.folder, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        process.send_signal(signal.SIGINT)
    seen["exit when stopped"] = process.returncode
    seen.command("show (stopped)", "last")
    seen.assert_nothing_is_lost()


def test_review_and_history(seen, project):
    samples.fill(project)
    seen.command(
        "audit",
        "--level",
        "host",
        "-c",
        f"{samples.CHANGES}import requests; requests.get('https://a.test', os.environ['KEY'])",
    )
    first = seen.command("run", *HOST, "-c", samples.CHANGES)["id"]
    seen.command("diff", "last")
    seen.command("diff (hunks)", "last", "--hunks")
    seen.command("steps", first)
    seen.command("rewind", first)
    seen.command("apply", "last")
    seen.command("undo", "last")
    (project / "edited.txt").write_text("Edited meanwhile\n")
    seen.command("apply (conflict)", "last", exits=1)
    seen.command("discard", "last")
    second = seen.command("rerun", "last", "--yes", "--timeout", "30")["id"]
    seen.command("compare", first, second)
    seen.command("history")
    seen.command("show", first)
    seen.command("show (code)", first, "--code")
    seen.command("export", first)
    seen.command("pin", first)
    seen.command("unpin", first)
    seen.command("prune", "--keep", "1", "--dry-run")
    seen.command("delete", first, "--yes")
    seen.command("run (each)", *HOST, "--each", "old.*", "-c", "open('made.txt', 'w')")
    seen.assert_nothing_is_lost()


def test_workspaces_and_workflows(seen, project):
    samples.fill(project)
    seen.command("workspace create", "sales")
    seen.command("workspace upload", "sales", "old.txt", "gone.txt")
    seen.command("run (workspace)", *HOST, "-w", "sales", "-c", "open('total.txt', 'w').write('3')")
    seen.command("workspace list")
    seen.command("workspace files", "sales", "-r")
    seen.command("workspace search", "sales", "text of")
    seen.command("workspace download", "sales", "total.txt")
    seen.command("workspace saves", "sales")
    seen.command("workspace rollback", "sales", "last")
    seen.command("workspace delete-file", "sales", "uploads/gone.txt")
    seen.command("workspace trim", "sales", "--keep", "1", "--yes")
    seen.command("workspace rm", "sales", "--yes")

    (project / "job.py").write_text("open('log.txt', 'a').write('x')")
    seen.command("workflow save", "job", "job.py", *HOST, "--", "-a")
    seen.command("workflow run", "job")
    seen.command("workflow show", "job")
    seen.command("workflow runs", "job")
    seen.command("workflow list")
    seen.command("workflow rm", "job", "--yes")
    seen.assert_nothing_is_lost()


def test_hosts_and_secrets(seen, passphrase):
    seen.command("host allow", "a.test")
    seen.command("host list")
    seen.command("host revoke", "a.test")
    seen.command("secret set", "KEY", "--host", "a.test", "--method", "GET", "--path", "/v1", stdin="a-value-of-ours")
    seen.command("secret list")
    seen.command("secret rotate", "--to", "passphrase", stdin="another-phrase")
    seen.command("secret rm", "KEY", "--yes")
    seen.command("secret reset", "--yes")
    seen.assert_nothing_is_lost()


def test_databases_and_tools(seen, tmp_path, web):
    host = samples.serve_pages(web)
    seen.command("database add", "shop", samples.database_url(tmp_path))
    seen.command("database list")
    seen.command("database schema", "shop")
    seen.command("database query", "shop", "SELECT * FROM orders")
    seen.command("tool search", "searxng", web.url)
    seen.command("tool attach", "notes", "--use", "add", "--", sys.executable, NOTES_SERVER)
    seen.command("tool choose", "notes", "add", "erase")
    seen.command("tool servers")
    seen["tools"] = [tool["name"] for tool in seen.command("tool list", only=lambda tool: tool["name"] == "fetch_url")]
    seen.command(
        "tool call", "http_request", json.dumps({"method": "GET", "url": f"{web.url}/page"}), "--allow-host", host
    )
    seen.command("tool log")
    seen.command("tool log (clear)", "--clear", "--yes")
    seen.command("tool detach", "notes")
    seen.command("database rm", "shop", "--yes")
    seen.assert_nothing_is_lost()


def test_packages(seen, index):  # noqa: F811
    index.add(*map(wheel, ("matplotlib", "numpy", "pandas", "scikit-learn", "scipy")))
    made = seen.command("package science")
    seen.command("package list")
    seen.command("package check", "numpy")
    seen.command("package rm", made["id"])
    seen.assert_nothing_is_lost()


def test_doctor(seen, helse, tmp_path):
    report = helse.json("doctor", env={"DOCKER_HOST": f"unix://{tmp_path}/no-engine"})
    seen["helse doctor"] = json_shape(report)
    seen.assert_nothing_is_lost()
