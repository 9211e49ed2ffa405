"""A box that was started ahead gives the same result as a fresh one, and serves one run."""

import asyncio
import time

import psutil
import pytest

from helse_desktop.model.events import Status
from helse_desktop.runs.plan import Request
from helse_desktop.runs.preload import leading_science_imports
from helse_desktop.runs.warm_box import can_start_ahead
from helse_desktop.service.core import Service
from tests.support.processes import containers_of, docker_api
from tests.support.running import Runner, eventually

# When this interpreter started, on the clock of /proc/uptime.
AGE = """
import os
started = int(open('/proc/self/stat').read().rpartition(')')[2].split()[19]) / os.sysconf('SC_CLK_TCK')
"""


@pytest.fixture
async def run(project):
    async with Service(stays_open=True) as service:
        yield Runner(service, project)


async def expect(run, code, **options):
    """Returns the id that the run will have if it gets the box, once that is ready."""
    run.service.expect(await run.service.prepare(Request(code, project=run.project, options=options)))
    pool = (await run.service.door())._pool
    warm = await eventually(lambda: pool._warm)
    await warm.ready()
    return warm.run_id


def uptime():
    with open("/proc/uptime") as file:
        return float(file.read().split()[0])


async def test_the_waiting_interpreter_runs_the_code_and_sees_the_files_of_that_moment(
    run, local_isolated_level, project
):
    (project / "gone.txt").touch()
    (project / "node_modules/kept").mkdir(parents=True)
    run_id = await expect(run, "open('never', 'w')", level=local_isolated_level)
    await asyncio.sleep(0.03)
    asked = uptime()
    (project / "gone.txt").rename(project / "new.txt")
    code = f"{AGE}\nprint(started < {asked}, sorted(os.listdir()), os.listdir('node_modules'), input(), 'HELSE_HELD' in os.environ)"
    result = await run(code + "\nopen('made', 'w')", level=local_isolated_level, stdin=b"typed\n")
    assert (result.id, result.stdout) == (run_id, "True ['new.txt', 'node_modules'] ['kept'] typed False\n")
    assert [change.path for change in result.changes] == ["made"]


async def test_the_next_run_gets_another_box(run, local_isolated_level):
    await expect(run, "print(1)", level=local_isolated_level)
    first = await run("open('/tmp/left', 'w'); open('left', 'w')", level=local_isolated_level)
    second = await run("import os; print(os.path.exists('/tmp/left'), os.listdir())", level=local_isolated_level)
    assert (first.id != second.id, second.stdout) == (True, "False []\n")


async def test_other_arguments_or_another_language_use_the_box_and_other_limits_do_not(run, jail):
    run_id = await expect(run, "print(1)", level=jail)
    result = await run("echo $1", level=jail, language="bash", args=["other"])
    assert (result.id, result.stdout) == (run_id, "other\n")
    run_id = await expect(run, "print(1)", level=jail)
    result = await run("x = b'a' * (200 << 20)", level=jail, memory=64)
    assert (result.id != run_id, result.status) == (True, Status.OUT_OF_MEMORY)


async def test_the_limits_hold_in_it(run, jail):
    run_id = await expect(run, "print(1)", level=jail, memory=64)
    result = await run("import time; x = b'a' * (80 << 20); time.sleep(20)", level=jail, memory=64)
    assert (result.id, result.status) == (run_id, Status.OUT_OF_MEMORY)


async def test_one_that_has_died_is_replaced_without_a_word(run, docker):
    run_id = await expect(run, "print(1)", level=docker)
    with docker_api() as api:
        api.remove_container(containers_of(run_id)[0]["Id"], force=True)
    await asyncio.sleep(1.2)
    assert (await run("print(1)", level=docker)).stdout == "1\n"


async def test_it_expires_and_closing_leaves_none(run, docker, monkeypatch):
    run_id = await expect(run, "print(1)", level=docker)
    monkeypatch.setattr("helse_desktop.runs.warm_pool.EXPIRY_S", 0.01)
    run.service.expect(await run.service.prepare(Request("print(2)", project=run.project, options={"level": docker})))
    await eventually(lambda: not containers_of(run_id))
    monkeypatch.setattr("helse_desktop.runs.warm_pool.EXPIRY_S", 300)
    run_id = await expect(run, "print(1)", level=docker)
    await run.service.close()
    assert containers_of(run_id) == []


async def test_a_waiting_box_does_not_wake_the_processor(run, jail):
    before = set(psutil.Process().children(recursive=True))
    await expect(run, "print(1)", level=jail)
    box = set(psutil.Process().children(recursive=True)) - before

    def switches():
        return sum(sum(process.num_ctx_switches()) for process in box)

    def stays_asleep():
        earlier = switches()
        time.sleep(0.3)
        return switches() == earlier

    assert len(box) == 3
    await eventually(stays_asleep)


PLOT = "import matplotlib.pyplot as plt\n"


async def test_science_imports_are_loaded_ahead_and_the_figure_is_kept(run, docker):
    await expect(run, PLOT, level=docker)
    result = await run(PLOT + "plt.plot([1, 2]); plt.show()", level=docker)
    assert (result.stderr, [artifact.name for artifact in result.artifacts]) == ("", ["figure-1.png"])


async def test_what_was_loaded_ahead_never_changes_the_result(run, docker, project):
    await expect(run, "import numpy", level=docker)
    assert (await run("import sys; print('numpy' in sys.modules)", level=docker)).stdout == "False\n"
    await expect(run, "import numpy", level=docker)
    (project / "numpy.py").write_text("print('the project has its own')")
    assert (await run("import numpy", level=docker)).stdout == "the project has its own\n"


@pytest.mark.parametrize(
    "options", [{"level": "host"}, {"network": True}, {"mount": "read-write"}, {"with": ["six"]}, {"keep": True}]
)
async def test_nothing_that_needs_approval_is_started_ahead(service, jail, project, options):
    assert not can_start_ahead(
        await service.prepare(Request("print(1)", project=project, options={"level": jail, **options}))
    )


@pytest.mark.parametrize(
    ("code", "loaded"),
    [
        ('"""Doc."""\nimport os, pandas as pd\nfrom matplotlib import pyplot\nprint(', ("pandas", "matplotlib")),
        ("import os\nos.environ['OMP_NUM_THREADS'] = '1'\nimport numpy", ()),
        ("import numpy\nimport helpers\nimport scipy", ("numpy",)),
        ("if False:\n    import numpy", ()),
    ],
)
def test_only_leading_science_imports_are_loaded(code, loaded):
    assert leading_science_imports(code) == loaded
