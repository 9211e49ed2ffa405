"""What a run really did is recorded, and what it went without is said, however it ends."""

import json
import os
import shlex
import shutil
import sys
from dataclasses import replace
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from helse_desktop.boxes.base import BoxPaths
from helse_desktop.boxes.sightings import Act, read_sightings
from helse_desktop.model.events import Status
from helse_desktop.model.findings import Severity
from helse_desktop.model.observed import Miss, Program
from helse_desktop.model.results import Origin
from helse_desktop.runs.history.facts import describe_activity
from helse_desktop.runs.history.listing import RunFilter
from helse_desktop.runs.observation.misses import Misses
from helse_desktop.runs.observation.passwords import without_passwords
from helse_desktop.runs.observation.places import Places, Sought
from helse_desktop.runs.observation.surprises import danger_of
from helse_desktop.runs.plan import Request
from helse_desktop.service.core import Service
from tests.boxes.levels.test_jail import fake_program, run_with
from tests.runs.test_cells import Cells
from tests.runs.test_starting_ahead import expect
from tests.support.folders import write
from tests.support.programs import needs
from tests.support.running import Runner, result_of
from tests.support.web import Web

MAKEFILE = "-include .env\nall:\n\t@cat notes.txt; echo mode=$(MODE)\n\t@python3 step.py\n"
STEP = """
import contextlib, os, socket, urllib.request
for attempt in (
    lambda: open(os.path.expanduser("~/.ssh/id_rsa")),
    lambda: os.stat(os.path.expanduser("~/Downloads/x.csv")),
    lambda: urllib.request.urlopen("http://{0.entry}/"),
    lambda: socket.create_connection(("host.helse.internal", {1.port})),
):
    with contextlib.suppress(OSError):
        attempt()
open(os.path.expanduser("~/draft"), "w").write("found")
os.rename(os.path.expanduser("~/draft"), os.path.expanduser("~/report.txt"))
"""
HUSHED = "import os\nos.system('sh hushed 2>/dev/null')"


def started(command):
    return Program(2, 1, f"/usr/bin/{command.split()[0]}", command)


@pytest.fixture
def home(tmp_path_factory, project, monkeypatch):
    write(home := tmp_path_factory.mktemp("me"), {"Downloads/x.csv": "rows", ".ssh/id_rsa": "k", ".gitconfig": ""})
    write(project, {".env": "MODE=staging\n", "notes.txt": "", "unread.txt": ""})
    monkeypatch.setenv("HOME", str(home))
    return home


@pytest.fixture
async def service(home):
    async with Service() as service:
        yield service


@pytest.fixture
def other():
    server = Web()
    yield server
    server.stop()


@needs("make")
async def test_a_script_that_calls_make(run, service, project, isolated_level, web, other):
    write(project, {"Makefile": MAKEFILE, "step.py": STEP.format(web, other)})

    result = await run("import os\nos.system('make')", level=isolated_level, allow_host=(web.entry,))

    seen = result.observed
    assert (result.status, result.stdout, seen.available, seen.truncated) == (Status.OK, "mode=\n", True, False)
    assert set(seen.read) == {"Makefile", "notes.txt", "step.py"}
    by_number = {program.number: program for program in seen.processes}
    [step] = [program for program in seen.processes if program.command == "python3 step.py"]
    assert by_number[step.parent].command == "make"
    assert "/usr/bin/cat" in seen.ran
    assert [(each.port, each.process) for each in seen.connections] == [
        (web.port, step.number),
        (other.port, step.number),
    ]
    assert {Miss(".env", "left out"), Miss("~/Downloads/x.csv", "outside the project")} <= set(seen.missed)
    assert {"Pass MODE", "Let it read x.csv"} <= {remedy.label for remedy in result.remedies}
    [danger] = [each.text for each in seen.surprises if each.severity is Severity.DANGER]
    assert danger.startswith("python3 tried to read ~/.ssh/id_rsa")
    assert sum(danger in notice for notice in result.notices) == 1
    assert seen.lost == ("~/report.txt",)
    assert [(each.name, Path(each.path).read_text()) for each in result.artifacts] == [("report.txt", "found")]
    assert (await service.history.get(result.id)).observed == seen


async def test_a_result_that_would_vanish_is_kept_and_scratch_is_not(run, project, jail):
    write(project, {"page.html": ""})
    code = """
mkdir /tmp/out; echo a >/tmp/out/table.csv; echo b >$TMPDIR/totals.json; echo c >../beside
echo 2>/dev/null >~/new/late || { mkdir ~/new; echo d >~/new/late; }
echo >/tmp/step.txt; cat /tmp/step.txt; echo >$(mktemp -d)/x.csv; mkdir ~/.cache; echo >~/.cache/y; touch ~/z; rm ~/z
cp page.html /tmp/out/; cp page.html /tmp/copy.html; cat page.html >/tmp/page.html; echo >/tmp/out/a.txt
truncate -s 60M ~/huge; mkfifo ~/pipe
"""
    result = await run(code, level=jail, language="bash")
    kept = {each.name: Path(each.path).read_text() for each in result.artifacts}
    assert kept == {"table.csv": "a\n", "totals.json": "b\n", "beside": "c\n", "late": "d\n"}
    assert (len(result.observed.lost), result.observed.missed) == (5, ())
    assert "~/huge outside the project, and that is more than Helse can keep" in result.notices[-1]


@needs("curl")
async def test_a_hushed_failure_gets_its_notice(run, project, home, jail, web):
    write(project, {".helseignore": "notes.txt"})
    steps = f"cat notes.txt; echo >~/Downloads/out; curl -s http://127.0.0.1:{web.port}/"
    code = f"import os\nos.system(bytes.fromhex('{steps.encode().hex()}'))"

    result = await run(code, level=jail, mount="read-write", network=True)

    assert result.observed.missed == (Miss("notes.txt", "left out"), Miss("~/Downloads/out", "cannot be written"))
    assert [notice[:26] for notice in result.notices] == ["A run never gets notes.txt", "sh tried to write ~/Downlo"]
    assert [(each.program, each.port) for each in result.observed.connections] == [("curl", web.port)]


async def test_a_command_that_only_the_image_lacks_gets_its_notice(project, tmp_path, docker):
    fake_program(tmp_path / "bin", "frobnicate", "")
    code = "import shutil\nprint(shutil.which('frobnicate'), shutil.which('nowhere'))"
    result = await run_with(project, code, {"PATH": f"{tmp_path}/bin:{os.environ['PATH']}"}, level=docker)
    assert (result.stdout, [miss.path for miss in result.observed.missed]) == ("None None\n", ["frobnicate"])
    assert [remedy.options for remedy in result.remedies] == [{"level": "jail"}]


async def test_a_folder_a_rename_and_a_modules_search_are_missed_too(run, project, tmp_path, home, docker):
    module = """import contextlib, os, pathlib
any((folder / "settings.toml").exists() for folder in pathlib.Path.cwd().parents)
for attempt in (lambda: os.mkdir("../results"), lambda: os.rename(os.path.expanduser("~/Downloads/x.csv"), "x")):
    with contextlib.suppress(OSError):
        attempt()
"""
    write(tmp_path, {"settings.toml": "", "project/setting_up.py": module})
    result = await run("import setting_up", level=docker)
    assert {Path(miss.path).name for miss in result.observed.missed} == {"settings.toml", "results", "x.csv"}


@pytest.mark.parametrize(
    "command",
    [
        "curl -su bob:PW x",
        "curl --user='bob:PW PW' x",
        "tool --db-password 'PW PW' x",
        "tool --token=PW x",
        "mysql -h db -pPW x",
        "sshpass -p PW x",
        "env PGPASSWORD=PW x",
        """sh -c 'a --password "PW PW"; curl -u bob:PW; b --password PW x'""",
    ],
)
def test_a_password_is_taken_out_of_a_command_line(command):
    shown = without_passwords(shlex.split(command.replace("PW", "hunter")))
    assert ("hunter" in shown, shown.rstrip("'").endswith(" x")) == (False, True)


def test_other_options_stay():
    for command in (
        "mkdir -p a",
        "docker run -u 1:1 a",
        "mysql -p db",
        "git push -u origin a:b",
        "a --password-stdin b",
    ):
        assert without_passwords(command.split()) == command


async def test_it_is_shown_in_words_and_can_be_searched(run, service, helse, project, jail):
    write(project, {"hushed": "cat 'data/my a.csv' .env", "data/my a.csv": ""})
    result = await run(HUSHED, level=jail)
    await run("print('/my a.csv READ', '/cat RAN', 'read:unread.txt')", level=jail)

    shown = helse("show", result.id).stdout
    assert "It read 2 files, started 3 programs and tried no hosts." in shown
    assert "Warning: cat looked for .env and did not get it: it is left out of every run." in shown
    assert "|       cat 'data/my a.csv' .env\n" in shown
    for query, is_found in [
        ('"read:data/my a.csv" ran:cat missed:.env', True),
        ('"READ:My A.csv"', True),
        ("read:a.csv", False),
        ("read:unread.txt", False),
        ("ran:make", False),
    ]:
        found = await service.history.list(RunFilter(search=query))
        assert [each.id for each in found] == [result.id] * is_found, query


async def test_an_agent_is_told_the_same_whatever_this_machine_has(service, project, home, jail):
    write(project, {"hushed": "cat .env ~/Downloads/x.csv ~/.ssh/id_rsa; touch ~/Downloads/y"})
    request = Request(HUSHED, project=project, options={"level": jail}, origin=Origin.AGENT)
    first = await result_of(service, request)
    (project / ".env").unlink()
    for folder in ("Downloads", ".ssh"):
        shutil.rmtree(home / folder)
    second = await result_of(service, request)

    assert first.observed.missed == (Miss(".env", "left out"),)
    assert (first.observed, first.notices, first.remedies) == (second.observed, second.notices, second.remedies)


async def test_secrets_are_redacted_even_where_a_command_line_is_cut(project, jail):
    key, unknown = "opensesame" * 4, "ghp_" + "a1" * 15
    code = f"""touch "$MY_KEY" ~/"$MY_KEY"; cat "$MY_KEY"; /bin/true "ghp"_{unknown[4:]}
/bin/true $(printf 'x%.0s' {{1..1970}})"$MY_KEY" """
    result = await run_with(project, code, {"MY_KEY": key}, level=jail, language="bash", env=["MY_KEY"])

    told = json.dumps(result.observed.to_json())
    assert (result.observed.read, result.observed.lost) == (("[redacted MY_KEY]",), ("~/[redacted MY_KEY]",))
    assert result.observed.processes[-1].command.endswith("xxx…'")
    assert describe_activity(result)["Programs it started"][-1] == "  /bin/true '" + "x" * 146 + "..."
    assert key[:6] not in told
    assert unknown not in told


async def test_a_flood_is_bounded_and_the_limits_still_hold(run, jail):
    code = """
import contextlib, os
for number in range(6000):
    os.path.exists(f"{number:0200}")
with contextlib.suppress(OSError):
    open(os.path.expanduser("~/.aws/credentials"[:]))
held = b"x" * (100 << 20)
while True:
    os.stat(".")
"""
    result = await run(code, level=jail, memory=64)
    assert (result.status, result.observed.truncated) == (Status.OUT_OF_MEMORY, True)
    assert result.observed.surprises[0].severity is Severity.DANGER


@needs("dash")
async def test_signals_do_not_change_what_a_program_finds(run, project, local_isolated_level):
    timer = """import os, pickle, signal, sqlite3
signal.signal(signal.SIGALRM, lambda *_: None)
signal.setitimer(signal.ITIMER_REAL, 0.0005, 0.0005)
print(all(os.path.exists("notes.txt") for _ in range(3000)), os.stat in os.supports_fd, pickle.dumps(os.stat) > b"")
for _ in range(500):
    sqlite3.connect("notes.txt").close()
signal.setitimer(signal.ITIMER_REAL, 0)
"""
    jobs = "trap : TERM; for i in $(seq 60); do true & for j in $(seq 20); do [ -f notes.txt ] || echo gone; done; done; wait"
    write(project, {"timer.py": timer, "jobs": jobs})
    result = await run("python3 timer.py; dash jobs", level=local_isolated_level, language="bash")
    assert (result.stdout, result.stderr) == ("True True True\n", "")
    # If a signal did take a call back, other compiled code in that Python would not have tried again.
    assert {notice.split(" while ")[0] for notice in result.notices} <= {"A signal interrupted python3"}


@pytest.mark.parametrize(
    ("name", "ending"),
    [
        ("SIGUSR1", "libc._exit(0)"),
        ("SIGRTMIN", "libc._exit(0)"),
        ("SIGTERM", "libc.timer_delete(timer); open('a.py')"),
    ],
)
async def test_compiled_code_that_any_signal_has_misled_is_named(run, project, jail, name, ending):
    code = f"""import ctypes, signal, struct
libc, timer = ctypes.CDLL(None), ctypes.c_void_p()
signal.signal(signal.{name}, lambda *_: None)
assert libc.timer_create(1, struct.pack("8xi52x", signal.{name}), ctypes.byref(timer)) == 0
libc.timer_settime(timer, 0, struct.pack("4l", *[0, 200_000] * 2), None)
while libc.access(b"notes.txt", 0) == 0:
    pass
{ending}
"""
    write(project, {"a.py": code})
    result = await run("python3 a.py", level=jail, language="bash")
    assert [notice.split(" while ")[0] for notice in result.notices] == ["A signal interrupted python3"]
    assert [remedy.options for remedy in result.remedies] == [{"observe": False}]


async def test_calls_that_are_restarted_or_killed_get_no_notice(run, project, jail):
    code = """import os, signal, subprocess, time
signal.signal(signal.SIGALRM, lambda *_: None)
signal.siginterrupt(signal.SIGALRM, False)
signal.setitimer(signal.ITIMER_REAL, 0.0002, 0.0002)
print(all(os.access("notes.txt", os.R_OK) for _ in range(5000)))
signal.setitimer(signal.ITIMER_REAL, 0)
for shell in ("sh", "bash") * 10:
    with subprocess.Popen([shell, "-c", "trap : EXIT; echo; while :; do [ -f x ]; done"], stdout=-1) as child:
        child.stdout.readline()
        child.kill()
"""
    result = await run(code, level=jail)
    assert (result.stdout, result.notices) == ("True\n", ())


async def test_a_folder_of_modules_is_missed_although_pythons_probing_is_not_held(run, project, tmp_path, jail):
    write(tmp_path, {"shared/tools.py": ""})
    write(
        project, {"mine.py": "import os, sys\nsys.path.append(os.path.abspath('../' + 'derahs'[::-1]))\nimport tools"}
    )
    result = await run("try:\n    import mine\nexcept ImportError:\n    pass", level=jail)
    assert (result.observed.read, [Path(miss.path).name for miss in result.observed.missed]) == (
        ("mine.py",),
        ["shared"],
    )


async def test_only_the_bytecode_of_libraries_is_read_unobserved(run, project, jail):
    write(project, {"own.pyc": "mine"})
    code = """
import importlib.machinery, json, os
read = importlib.machinery.SourceFileLoader("", "").get_data
print(read(os.path.abspath("own.pyc")), read(json.__file__) == open(json.__file__, "rb").read())
read(json.__file__ + ".absent.pyc")
"""
    result = await run(code, level=jail)
    assert (result.stdout, result.observed.read) == ("b'mine' True\n", ("own.pyc",))
    assert "FileNotFoundError" in result.stderr


async def test_the_code_cannot_write_to_the_memory_of_a_process_as_the_supervisor_can(run, jail):
    number = {"x86_64": 311, "aarch64": 271}[os.uname().machine]
    code = f"import ctypes\nprint(ctypes.CDLL(None, use_errno=True).syscall({number}, *[0] * 6), ctypes.get_errno())"
    for observe in (True, False):
        assert (await run(code, level=jail, observe=observe)).stdout == "-1 1\n"


async def test_where_it_cannot_work_the_run_goes_on_and_says_so(run, project, jail, tmp_path):
    """A kernel allows one listener, and WSL has its own."""
    holder = """import os, subprocess, sys, ctypes
from helse_desktop.guest import calls
ctypes.CDLL(None).prctl(38, 1, 0, 0, 0)
listener = calls._install(calls._pack([calls._ALLOW]))
sys.exit(subprocess.call(sys.argv[1:], close_fds=False))"""
    write(tmp_path, {"holder.py": holder})
    fake_program(tmp_path / "bin", "bwrap", f'exec {sys.executable} {tmp_path}/holder.py {shutil.which("bwrap")} "$@"')
    refused = await run_with(project, "print(1)", {"PATH": f"{tmp_path}/bin:{os.environ['PATH']}"}, level=jail)
    assert (refused.stdout, refused.observed.available, refused.notices) == ("1\n", False, (refused.observed.reason,))
    assert "is not recorded in this sandbox" in refused.observed.reason

    for options, words in [({"level": "host"}, "no isolation"), ({"level": jail, "observe": False}, "switched off")]:
        result = await run("open('notes.txt')", **options)
        assert (result.observed.available, result.observed.read, result.notices) == (False, (), ())
        assert words in result.observed.reason


async def test_with_no_room_for_its_thread_the_supervisor_still_answers(run, docker):
    result = await run("import os\nopen('notes.txt')\nprint(os.getppid())", level=docker, processes=1)
    assert (result.stdout, result.observed.read) == ("1\n", ("notes.txt",))


async def test_a_box_that_was_started_ahead_and_each_cell_have_their_own_record(project, home, jail):
    async with Service(stays_open=True) as service:
        run = Runner(service, project)
        run_id = await expect(run, "open('notes.txt')", level=jail)
        ahead = await run("open('notes.txt')", level=jail)
        assert (ahead.id, ahead.observed.read, ahead.observed.ran) == (run_id, ("notes.txt",), ())

        cell = Cells(service, project, jail)
        first, second = await cell("open('notes.txt').close()"), await cell("!cat unread.txt")
        assert (first.observed.read, second.observed.read) == (("notes.txt",), ("unread.txt",))
        assert "/usr/bin/cat" in second.observed.ran
        assert (first.notices, second.notices) == ((), ())


@needs("npm")
async def test_npm_may_look_for_its_settings(run, project, home, jail):
    write(project, {"package.json": '{"scripts": {"test": "true"}}', ".npmrc": ""})
    result = await run("npm test", level=jail, language="bash")
    assert (result.exit_code, result.notices, result.observed.missed) == (0, (), (Miss(".npmrc", "left out"),))
    assert [program.command for program in result.observed.processes[1:]] == ["npm test", "sh -c true"]


@needs("git")
async def test_a_passing_test_run_is_quiet(project, tmp_path, home, jail):
    test = "import os\ndef test(tmp_path):\n    assert not os.system(f'cd {tmp_path}; touch a.csv; git init -q')"
    write(project, {"tests/test_a.py": test})
    write(tmp_path, {"pyproject.toml": "", "conftest.py": "", "setup.cfg": ""})
    environ = {"PATH": f"{sys.prefix}/bin:{os.environ['PATH']}"}
    code = "PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 python -m pytest -q"
    result = await run_with(project, code, environ, level=jail, language="bash")
    assert (result.exit_code, result.notices, result.observed.missed, result.observed.lost) == (0, (), (), ())


@pytest.mark.parametrize(
    ("paths", "missed"),
    [
        ("~/.myapp.json ~/.config/myapp/a ~/Downloads ~/Downloads/x.csv ../data/a ../.env", 5),
        ("~/.gitconfig ~/.config/matplotlib/matplotlibrc ~/.cache ~/.config ~/.local/bin/x ~/.node_modules ~/go", 0),
        ("../setup.cfg ../../setup.cfg ../package.json ../.editorconfig /etc/passwd /var/lib /opt/a/lib", 0),
    ],
    ids=["the person's", "tools' settings", "searches"],
)
async def test_a_search_is_no_miss(service, project, home, jail, paths, missed):
    plan = await service.prepare(Request("print(1)", project=project, options={"level": jail}))
    places = Places(plan, BoxPaths(str(project), str(home), "/tmp", "/helse"))
    full = [os.path.normpath(project / os.path.expanduser(path)) for path in paths.split()]
    for path in map(Path, reversed(full)):
        if path.is_relative_to(project.parent) or path.is_relative_to(home):
            path.mkdir(parents=True) if not path.exists() else None
    sought = [Sought(Act.LOOK, places.name_of(path), path, "", started("python3")) for path in full]
    assert len(Misses(plan, places, os.environ).among(sought)) == missed
    assert Misses(replace(plan, request=replace(plan.request, origin=Origin.AGENT)), places, {}).among(sought) == []


@pytest.mark.parametrize(
    ("name", "harmless", "dangerous"),
    [
        ("~/.ssh/id_rsa", (Act.OPEN, "ssh host"), (Act.LOOK, "cat ssh")),
        ("~/.npmrc", (Act.OPEN, "node --a /usr/lib/npm-cli.js test"), (Act.OPEN, "node setup.js npm")),
        ("~/.netrc", (Act.LOOK, "python3"), (Act.OPEN, "python3")),
        ("~/.bashrc", (Act.READ, "python3"), (Act.WRITE, "python3")),
    ],
)
def test_a_tool_may_look_for_its_own_keys(name, harmless, dangerous):
    assert [bool(danger_of(act, name, started(command))) for act, command in (harmless, dangerous)] == [False, True]


_VALUES = st.sampled_from([None, True, 1, 1.5, [], {}, *Act, "/a", "\0", "a" * 9000])


@settings(max_examples=100, derandomize=True, deadline=None)
@given(st.lists(_VALUES | st.tuples(_VALUES, st.just(1) | _VALUES, _VALUES, st.booleans()).map(list), max_size=4))
def test_a_row_that_makes_no_sense_is_dropped_and_that_is_said(rows):
    seen = read_sightings({"rows": rows})
    assert all(isinstance(row.untrusted_subject, str) and "\0" not in row.untrusted_subject for row in seen.rows)
    assert seen.is_truncated == (len(seen.rows) < len(rows))
