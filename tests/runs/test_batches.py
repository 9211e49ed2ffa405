"""One script over many files."""

import asyncio
import json
import signal
import subprocess

import pytest

from helse_desktop.base.errors import InputError
from helse_desktop.base.home import Home
from helse_desktop.boxes.e2b import admission
from helse_desktop.model.events import Status
from helse_desktop.runs.approval import Approval
from helse_desktop.runs.batch import tally
from helse_desktop.runs.inputs import find_inputs
from helse_desktop.runs.plan import Request
from tests.support.running import eventually, printed

DOUBLE = "import sys\nname = sys.argv[1]\nnumber = int(open(name).read())\nopen(name + '.out', 'w').write(str(number * 2))\nprint(number * 2, *sys.argv[2:])"


def write(project, files):
    for name, text in files.items():
        (project / name).parent.mkdir(parents=True, exist_ok=True)
        (project / name).write_text(text)


@pytest.fixture
def start(service, project):
    async def start_it(code, pattern="*.txt", jobs=2, approves=True, **options):
        request = Request(code, project=project, options=options, each=pattern, jobs=jobs)
        approval = Approval().of(await service.prepare(request))
        return await service.start_batch(request, approval if approves else approval.denied("It was not approved."))

    return start_it


async def test_each_file_gets_a_run_and_a_copy_of_its_own_and_one_failure_stops_nothing(start, service, project, level):
    write(project, {"1.txt": "1", "2.txt": "two", "10.txt": "10"})
    batch = await start(f"import glob; assert not glob.glob('*.out')\n{DOUBLE}", level=level)
    items = await batch.wait()
    assert [(item.file, item.result.stdout) for item in items] == [("1.txt", "2\n"), ("2.txt", ""), ("10.txt", "20\n")]
    assert tally(items) == "3 files: 2 OK, 1 failed"
    assert (list(project.glob("*.out")), await batch.apply()) == ([], [])
    assert {path.name: path.read_text() for path in project.glob("*.out")} == {"1.txt.out": "2", "10.txt.out": "20"}


async def test_no_more_than_the_jobs_go_at_once_and_stop_starts_no_more(start, project, jail):
    write(project, dict.fromkeys(("a.txt", "b.txt", "c.txt"), ""))
    batch = await start("import time; print('up'); time.sleep(100)", level=jail)
    await eventually(lambda: batch.items[1].run)
    await asyncio.gather(*(printed(item.run, "up\n") for item in batch.items[:2]))
    batch.stop()
    items = await batch.wait()
    assert [(item.result.status, item.result.stdout) for item in items] == [
        (Status.STOPPED, text) for text in ("up\n", "up\n", "")
    ]
    assert items[2].run is None


async def test_more_jobs_than_the_plan_allows_wait_their_turn(e2b, start, project, monkeypatch):
    monkeypatch.setattr(admission, "PACE_S", 0.02)
    e2b.most_at_once = 2
    write(project, {f"{number}.txt": str(number) for number in range(5)})
    batch = await start(f"import time; time.sleep(0.8)\n{DOUBLE}", jobs=5, level="e2b")
    assert "Each has a billed sandbox, and uploads the project (5 " in batch.inputs.summary
    assert tally(await batch.wait()) == "5 files: 5 OK"
    assert (len(e2b.sandboxes), e2b.live, e2b.requests.count("POST /v2/sandboxes") > 5) == (5, [], True)


async def test_a_cause_that_is_not_the_files_ends_the_batch_early(e2b, start, project):
    e2b.fail("POST /v2/sandboxes", 402, "no credit")
    write(project, {f"{number}.txt": "" for number in range(20)})
    items = await (await start("print(1)", jobs=1, level="e2b")).wait()
    assert (tally(items), len(e2b.requests)) == ("20 files: 20 error", 3)
    assert "Not started" in items[-1].result.message and "no credit" in items[-1].result.message


async def test_nothing_runs_without_approval(start, project, jail):
    write(project, {"a.txt": ""})
    (item,) = await (await start("print(1)", approves=False, level=jail)).wait()
    assert (item.run, item.result.status) == (None, Status.REFUSED)


async def test_live_writes_go_one_at_a_time(start, project, jail):
    write(project, {"a.txt": "", "b.txt": ""})
    with pytest.raises(InputError, match="cannot run together"):
        await start("print(1)", level=jail, mount="read-write")
    await (await start("echo $1 >> log", jobs=None, level=jail, language="bash", mount="read-write")).wait()
    assert (project / "log").read_text() == "a.txt\nb.txt\n"


def test_the_command_shows_output_in_order_then_one_summary(helse, project, jail):
    write(project, {"-1.txt": "1", "a b.txt": "x", "c\x1b[2J.txt": "3"})
    done = helse("run", "--yes", "--level", jail, "--each", "*.txt", "-j", "3", "-c", DOUBLE, "--", "more")
    assert (done.returncode, done.stdout, "\x1b" in done.stderr) == (1, "2 more\n6 more\n", False)
    for words in ("3 runs, 3 at a time", "[2/3] a b.txt: Exit 1", "3 files: 2 OK, 1 failed.", "2 runs are not applied"):
        assert words in done.stderr


def test_json_is_a_list_and_of_two_runs_that_write_one_file_only_the_first_is_applied(helse, project, jail):
    write(project, {"a.txt": "", "b.txt": ""})
    done = helse(
        "run",
        "--yes",
        "--json",
        "--apply",
        "--level",
        jail,
        "--each",
        "*.txt",
        "--language",
        "bash",
        "-c",
        "echo $1 > total",
    )
    results = json.loads(done.stdout)
    assert [(one["input"], one["status"], one["applied"]) for one in results] == [
        ("a.txt", "ok", True),
        ("b.txt", "ok", False),
    ]
    assert (done.returncode, (project / "total").read_text()) == (125, "a.txt\n")
    (failure,) = helse.json("run", "--yes", "--level", jail, "--each", "*.csv", "-c", "print(1)")
    assert (failure["status"], "No file that a run can see matches *.csv" in failure["message"]) == ("error", True)


def test_ctrl_c_stops_the_batch_and_its_sandboxes(e2b, helse, project):
    write(project, dict.fromkeys(("a.txt", "b.txt", "c.txt"), ""))
    argv = helse.argv(
        "run",
        "--yes",
        "--level",
        "e2b",
        "--each",
        "*.txt",
        "-j",
        "2",
        "-c",
        "print('up'); __import__('time').sleep(100)",
    )
    with subprocess.Popen(argv, cwd=project, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        assert process.stdout.readline() == "up\n"
        process.send_signal(signal.SIGINT)
        assert "3 files: 3 stopped." in process.communicate()[1]
    assert (process.returncode, e2b.live) == (130, [])


TREE = (
    "a.csv",
    "B.CSV",
    "[x].csv",
    ".hidden.csv",
    "data/p10.csv",
    "data/p2.csv",
    "data/deep/z.csv",
    ".env",
    "node_modules/m.csv",
)


@pytest.fixture
def find(project, helse_home, tmp_path):
    write(project, dict.fromkeys(TREE, ""))
    (tmp_path / "outside.csv").touch()
    (project / "data/link.csv").symlink_to(tmp_path / "outside.csv")
    return lambda pattern: list(find_inputs(pattern, project, Home.under(helse_home)).files)


def test_patterns_match_as_in_a_shell_and_only_what_a_run_gets(find, project):
    assert find(" ./*.csv ") == ["[x].csv", "a.csv"]
    assert find("data/*") == find(f"{project}/data/*.csv") == ["data/p2.csv", "data/p10.csv"]
    assert find("**/*.csv") == ["[x].csv", "a.csv", "data/deep/z.csv", "data/p2.csv", "data/p10.csv"]
    assert (find("[x].csv"), find(".*")) == (["[x].csv"], [".hidden.csv"])


@pytest.mark.parametrize(
    ("pattern", "words"),
    [
        ("../*.csv", "outside the project"),
        ("/*", "outside the project"),
        (".env", "left out"),
        ("data", r"data/\*"),
        ("", "not a usable"),
        ("*a" * 50, "not a usable"),
    ],
)
def test_a_pattern_that_gives_nothing_says_why(find, pattern, words):
    with pytest.raises(InputError, match=words):
        find(pattern)
