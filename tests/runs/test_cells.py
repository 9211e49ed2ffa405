"""Cells in real boxes: IPython's syntax, notebooks, and an interpreter that keeps its variables."""

import json
import venv
from dataclasses import replace
from pathlib import Path

import nbformat
import psutil
import pytest

from helse_desktop.base.errors import InputError
from helse_desktop.model.events import Status
from helse_desktop.runs.approval import APPROVED_AHEAD
from helse_desktop.runs.plan import Request
from helse_desktop.runs.sessions import interpreter
from helse_desktop.service.core import Service
from tests.support.notebooks import notebook
from tests.support.package_servers import index, wheel  # noqa: F401
from tests.support.running import eventually, printed, result_of

ANALYSIS = "import csv, os\nrows = [os.getpid(), os.urandom(8).hex()]\nprint(rows)\n"


class Cells:
    """Each call runs one more cell after the last."""

    def __init__(self, service, project, level):
        self.service, self.last = service, None
        self.request = Request("", project=project, options={"level": level}, keeps_variables=True)

    def next(self, code, **options):
        follows, after = self.last and self.last.id, self.last.id if self.last and self.last.changes else None
        return replace(self.request, code=code, follows=follows, after=after, options=self.request.options | options)

    async def __call__(self, code, **options):
        self.last = await result_of(self.service, self.next(code, **options))
        return self.last


@pytest.fixture
def cells(service, project, jail):
    return Cells(service, project, jail)


@pytest.fixture
def pasted(project, jail):
    return Request("", project=project, options={"level": jail}, may_be_followed=True)


async def test_cells_share_one_real_ipython_and_their_changes_add_up(service, project, level):
    cells = Cells(service, project, level)

    first = await cells(
        "import asyncio\nword = await asyncio.sleep(0, 'one')\n!echo {word} > a.txt\n%matplotlib inline"
    )
    second = await cells("%%writefile b.txt\ntwo")
    third = await cells("lines = !cat a.txt b.txt\ntype(get_ipython()).__mro__[1].__name__, word, lines")

    assert (first.status, first.stdout, first.stderr) == (Status.OK, "", "")
    assert third.stdout == "('InteractiveShell', 'one', ['one', 'two'])\n"
    assert ([change.path for change in third.changes], third.after) == (["a.txt", "b.txt"], second.id)
    assert (await service.history.find(third.id, project)).follows == second.id
    assert list(project.iterdir()) == []


async def test_a_follow_up_cannot_read_the_supervisors_memory_in_the_process_that_stands_for_it(
    service, project, local_isolated_level
):
    cells = Cells(service, project, local_isolated_level)
    await cells("import pathlib")
    result = await cells(
        "for folder in pathlib.Path('/proc').glob('[0-9]*'):\n"
        "    try:\n"
        "        if b'helse_guest' in (folder / 'cmdline').read_bytes():\n"
        "            (folder / 'mem').open().close()\n"
        "            print('open')\n"
        "    except PermissionError:\n"
        "        print('closed')\n"
        "    except OSError:\n"
        "        pass\n"
    )
    assert "open" not in result.stdout and result.stdout.count("closed") >= 2


async def test_a_python_that_has_no_ipython_is_lent_one(run, service, project, jail):
    venv.create(project / ".venv", symlinks=True)
    (project / "code.py").write_text("raise SystemExit('This is not the standard module.')")

    cell = await run("%time x = 1\n!true\nimport IPython\nprint(IPython.__file__)\n1 / 0", level=jail)
    plain = await run("from IPython.display import HTML, display\ndisplay(HTML('<p>hi'))", level=jail)

    assert "Wall time" in cell.stdout and "ipython.zip/IPython/" in cell.stdout
    assert cell.stderr.endswith("    1 / 0\nZeroDivisionError: division by zero\n")
    assert ([artifact.name for artifact in plain.artifacts], await service.sessions.list()) == (["page-1.html"], [])


async def test_what_a_cell_installs_goes_into_the_box_and_can_be_imported(cells, index):  # noqa: F811
    host = f"host.helse.internal:{index.port}"
    index.origin = f"http://{host}"
    index.add(wheel("tiny-tool", "1.2"))
    pip = f"%env PIP_CONFIG_FILE=/dev/null\n%pip install --trusted-host {host} -i {index.origin}/simple/ tiny-tool"

    installed = await cells(pip, allow_host=[host])

    assert installed.changes == ()
    assert (await cells("import tiny_tool; tiny_tool.VERSION")).stdout == "'1.2'\n", installed.stdout


async def test_a_failed_cell_keeps_the_variables_and_input_reaches_the_next(cells, service):
    failed = await cells("x = 20\nimport no_such_module")
    run = await service.start(cells.next("x + int(input())"), APPROVED_AHEAD)
    await run.write(b"22\n")

    assert (failed.exit_code, failed.stdout) == (1, "")
    assert failed.stderr.endswith("ModuleNotFoundError: No module named 'no_such_module'\n")
    assert "\x1b" not in failed.stderr and "helse_" not in failed.stderr
    assert (await run.wait()).stdout == "42\n"
    assert ((await cells("import sys; sys.exit(3)")).exit_code, (await cells("x")).stdout) == (3, "20\n")


async def test_a_cell_sees_what_the_person_has_edited_since_the_last(cells, project):
    (project / "a.txt").write_text("old")
    await cells("read = lambda: open('a.txt').read()\nread()")
    (project / "a.txt").write_text("newer")

    assert (await cells("read()")).stdout == "'newer'\n"


@pytest.mark.parametrize("how", ["stop", "time"])
async def test_a_cell_that_is_cut_short_ends_its_box_even_if_it_resists(cells, service, how):
    await cells("import os, signal, time")
    code = (
        "signal.signal(signal.SIGINT, signal.SIG_IGN); os.setpgrp = None\nprint('going')\nwhile True: time.sleep(0.01)"
    )
    run = await service.start(cells.next(code, **({"timeout": 0.5} if how == "time" else {})), APPROVED_AHEAD)
    await printed(run, "going")
    if how == "stop":
        run.stop()

    assert (await run.wait()).status is (Status.STOPPED if how == "stop" else Status.TIMED_OUT)
    assert await service.sessions.list() == []
    with pytest.raises(InputError, match="cut short, so the variables of the earlier code are gone"):
        await cells("time")


async def test_an_interpreter_that_dies_is_said_to_have(cells):
    await cells("import os")

    assert "The interpreter has ended" in (await cells("os._exit(0)")).stderr
    with pytest.raises(InputError, match="The interpreter has ended, so"):
        await cells("os")


async def test_a_cell_that_needs_another_box_is_refused_and_costs_no_variable(cells):
    await cells("x = 1")

    with pytest.raises(InputError, match="variables of the earlier code are gone"):
        await cells("x", memory=300)
    assert (await cells("x")).stdout == "1\n"


async def test_the_allowed_imports_hold_in_a_cell(cells):
    result = await cells("__import__(bytes([116, 116, 121]).decode())", allow_imports=["json"])

    assert "tty is not among the allowed imports" in result.stderr


async def test_after_the_box_has_expired_the_earlier_steps_run_again_without_doubling_their_changes(cells, service):
    await cells("x = 1\nwith open('log.txt', 'a') as file: file.write('once')\n1 / 0")
    await cells("x += 1")
    await service.sessions.stop_all()
    plan = await service.prepare(cells.next("x, open('log.txt').read()"))

    again = await service.cells.again(plan)
    result = await result_of(service, cells.request, code=again.code, after=again.after)

    assert service.cells.why_gone(plan) == "The session was stopped"
    assert (result.status, result.stdout) == (Status.OK, "(2, 'once')\n")


async def test_running_a_past_cell_again_runs_the_cells_before_it(cells, service):
    await cells("x = 21")
    last = await cells("x * 2")

    assert (await result_of(service, service.request_again(last))).stdout == "42\n"


async def test_a_follow_up_continues_in_the_interpreter_of_a_pasted_analysis(project, local_isolated_level):
    pasted = Request(ANALYSIS, project=project, options={"level": local_isolated_level}, may_be_followed=True)
    async with Service(stays_open=True) as service:
        service.expect(await service.prepare(pasted))
        ahead = (await service.door())._pool._warm
        first = await result_of(service, pasted)
        unrelated = await service.prepare(replace(pasted, code="rows = 1\nrows", may_follow=(first.id,)))
        second = await result_of(service, pasted, code="rows", may_follow=(first.id,))

    assert (first.id, first.is_cell, unrelated.script.follows) == (ahead.run_id, False, None)
    assert (second.stdout, second.follows) == (first.stdout, first.id)


@pytest.mark.parametrize(
    "code",
    [
        "import csv, sys\nprint(__name__, sys.argv, sys.path[0], sorted(globals()))\n1 + 1\nsys.exit('no')",
        "import csv\ndef f():\n    1 / 0\nf()",
        "import csv\nx = (",
        "import csv, gzip\nfile = gzip.GzipFile('a.gz', 'w', mtime=0)\nfile.write(b'never closed')",
        "import csv, threading\nthreading.Timer(0.05, print, ['late']).start()",
        "import csv, os\nos.kill(os.getpid(), 9)",
    ],
)
async def test_a_script_whose_interpreter_may_stay_does_what_any_script_does(service, pasted, code):
    async def outcome(**changed):
        result = await result_of(service, pasted, code=code, **changed)
        files = [Path(artifact.path).read_bytes() for artifact in result.artifacts]
        return result.exit_code, result.stdout, result.stderr, files

    assert await outcome() == await outcome(may_be_followed=False)


async def test_a_script_that_is_kept_unasked_is_paused_and_gives_way_to_the_next(service, pasted, monkeypatch):
    monkeypatch.setattr(interpreter, "PAUSE_AFTER_S", 0)
    first = await result_of(service, pasted, code=ANALYSIS)
    await eventually(
        lambda: any(p.status() == psutil.STATUS_STOPPED for p in psutil.Process().children(recursive=True))
    )
    await result_of(service, pasted, code=ANALYSIS)

    plan = await service.prepare(replace(pasted, code="rows", may_follow=(first.id,)))
    assert "to make room" in service.cells.why_gone(plan)
    assert len(await service.sessions.list()) == 1


@pytest.mark.parametrize(
    ("code", "options"),
    [
        (ANALYSIS + "os.system('sleep 60 &')", {}),
        (ANALYSIS, {"network": True}),
        (ANALYSIS, {"mount": "read-write"}),
        (ANALYSIS, {"level": "host"}),
    ],
)
async def test_no_box_is_kept_unasked_if_it_is_open_or_has_other_processes(service, pasted, code, options):
    result = await result_of(service, pasted, code=code, options=pasted.options | options)

    assert (result.status, await service.sessions.list()) == (Status.OK, [])


def test_a_notebook_runs_beside_its_file_and_stops_at_the_first_error(helse, project, jail):
    (project / "books").mkdir()
    (project / "books/helpers.py").write_text("N = 6")
    sources = (
        "from helpers import N\n!echo shell",
        "display({'text/html': '<p>hi'}, raw=True)\nN * 7",
        "1 / 0",
        "print('no')",
    )
    (project / "books/My Book.IPYNB").write_bytes(
        b"\xef\xbb\xbf" + notebook(*sources, markdown="# Hi").replace("\n", "\r\n").encode()
    )

    done = helse("run", "books/My Book.IPYNB", "--yes", "--json", "--level", jail)

    result = json.loads(done.stdout)
    assert (done.returncode, result["stdout"], result["changes"]) == (1, "shell\n42\n", [])
    assert result["stderr"].endswith("division by zero\nCell 3 of 4 failed, so those after it did not run.\n")
    assert [artifact["name"] for artifact in result["artifacts"]] == ["page-1.html", "My Book.executed.ipynb"]
    nbformat.validate(executed := nbformat.read(result["artifacts"][1]["path"], 4))
    kinds = [[output.output_type for output in cell.outputs] for cell in executed.cells[1:]]
    assert kinds == [["stream"], ["display_data", "execute_result"], ["error"], []]


def test_a_damaged_notebook_is_refused_in_plain_words(helse, project):
    (project / "a.ipynb").write_text(notebook("1")[:80])

    done = helse("run", "a.ipynb", "--yes")

    assert done.returncode and "a.ipynb is damaged: line" in done.stderr and "Traceback" not in done.stderr


async def test_a_first_cell_that_is_stopped_at_once_gives_up_the_box_that_was_started_ahead(pasted):
    others = set(psutil.Process().children())  # such as a database server of earlier tests
    async with Service(stays_open=True) as service:
        request = replace(pasted, code=ANALYSIS)
        service.expect(await service.prepare(request))
        run = await service.start(request, APPROVED_AHEAD)
        run.stop()

        assert (await run.wait()).status is Status.STOPPED
    assert set(psutil.Process().children()) <= others
