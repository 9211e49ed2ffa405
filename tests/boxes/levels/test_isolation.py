"""The contract, part 3: what isolated code cannot reach, and what the mount modes do."""

import os
import socket

import pytest

from helse_desktop.model.events import Status
from helse_desktop.service.core import Service
from tests.support.processes import KERNEL_GAPS, UNDER_GVISOR
from tests.support.running import Runner, printed

TRY = """
def attempt(action):
    try:
        return action()
    except OSError:
        return "no"
"""


@pytest.fixture
async def run(project, tmp_path, monkeypatch):
    """As the usual one, for a person with a key in their home folder and a token in their environment."""
    (tmp_path / "home/.ssh").mkdir(parents=True)
    (tmp_path / "home/.ssh/id_test").write_text("private")
    environ = {**os.environ, "HOME": str(tmp_path / "home"), "MY_TOKEN": "token-in-the-environment"}
    for name in ("HOME", "MY_TOKEN"):
        monkeypatch.setenv(name, environ[name])
    async with Service(environ) as service:
        yield Runner(service, project)


async def test_the_environment_is_clean_and_left_out_files_are_not_there(run, level, project):
    (project / ".env").write_text("KEY=private")
    (project / ".git").mkdir()
    (project / "data.csv").write_text("1")
    result = await run(
        "import os; print(os.listdir(), 'MY_TOKEN' in os.environ, os.listdir(os.environ['HOME']))", level=level
    )
    assert result.stdout == "['data.csv'] False []\n"


async def test_the_home_folder_the_real_project_and_helses_own_state_are_out_of_sight(
    run, isolated_level, project, tmp_path, helse_home
):
    (project / ".env").write_text("KEY=private")
    (project / "notes").symlink_to(tmp_path / "home/.ssh/id_test")
    paths = [tmp_path / "home/.ssh/id_test", project / ".env", helse_home / "state", "/etc/shadow", "notes"]
    code = f"{TRY}\nimport os, sys\nprint([os.access(path, os.R_OK) for path in sys.argv[1:]])"
    code += f"\nprint(attempt(lambda: open({str(project / 'planted')!r}, 'w')))"
    result = await run(code, level=isolated_level, args=map(str, paths))
    assert result.stdout.splitlines()[0] == f"{[False] * len(paths)}"
    assert [change.path for change in result.changes] == ["planted"]  # That path is the copy's.
    assert not (project / "planted").exists()


async def test_no_other_process_and_none_of_its_environment_is_visible(run, isolated_level):
    code = f"""{TRY}
import os
pids = [name for name in os.listdir('/proc') if name.isdigit()]
print(len(pids), any('MY_TOKEN' in attempt(lambda: open(f'/proc/{{pid}}/environ').read()) for pid in pids))
"""
    assert (await run(code, level=isolated_level)).stdout == "2 False\n"


async def test_the_code_is_not_root_has_no_privileges_and_cannot_write_the_system(run, isolated_level):
    code = f"""{TRY}
import ctypes, os
status = dict(line.split(':\\t') for line in open('/proc/self/status').read().splitlines() if ':\\t' in line)
print(os.getuid() != 0, int(status['CapEff'], 16), ctypes.CDLL(None).prctl(39, 0, 0, 0, 0), status['Seccomp'])
print([attempt(lambda: open(path, 'w')) for path in ('/planted', '/usr/planted', '/etc/planted', '/dev/planted')])
print(os.access('/proc/sys/kernel/core_pattern', os.W_OK))
"""
    assert (await run(code, level=isolated_level)).stdout == "True 0 1 2\n['no', 'no', 'no', 'no']\nFalse\n"


async def test_new_namespaces_and_the_kernels_keyring_are_refused(run, isolated_level):
    code = """
import ctypes, platform
libc = ctypes.CDLL(None, use_errno=True)
keyctl = {"x86_64": 250, "aarch64": 219}[platform.machine()]
print(libc.unshare(0x10000000), ctypes.get_errno(), libc.syscall(keyctl, 0, -3, 0), ctypes.get_errno())
"""
    assert (await run(code, level=isolated_level)).stdout == "-1 1 -1 1\n"


async def test_the_code_cannot_end_the_supervisor_or_speak_for_it(run, isolated_level):
    code = f"""{TRY}
import os, signal
for number in (signal.SIGINT, signal.SIGTERM, signal.SIGSTOP, signal.SIGKILL):
    os.kill(1, number)
print(attempt(lambda: os.readlink('/proc/1/fd/1')), attempt(lambda: open('/proc/1/mem', 'rb')), len(os.listdir('/proc/self/fd')))
"""
    result = await run(code, level=isolated_level)
    assert set(result.not_enforced) == KERNEL_GAPS
    assert (result.status, result.stdout) == ((Status.ERROR, "") if UNDER_GVISOR else (Status.OK, "no no 4\n"))


@pytest.fixture
def server():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        yield listener.getsockname()[1]


def connecting_to(port):
    return f"{TRY}\nimport socket\nprint(attempt(lambda: socket.create_connection(('127.0.0.1', {port})) and 'yes'))"


async def test_there_is_no_network_device_and_the_persons_loopback_is_out_of_reach(run, isolated_level, server):
    result = await run(
        connecting_to(server) + "\nprint([name for _, name in socket.if_nameindex()])", level=isolated_level
    )
    assert result.stdout == "no\n['lo']\n"


async def test_a_jail_with_the_network_on_reaches_the_loopback_and_says_so_first(run, local_isolated_level, server):
    live = await run.start(connecting_to(server), level=local_isolated_level, network=True)
    assert "LAN" in live.plan.probe.cautions[0]
    assert live.plan.needs_attention
    assert (await live.wait()).stdout == ("no\n" if local_isolated_level == "docker" else "yes\n")


async def test_host_says_what_it_does_not_enforce(run):
    live = await run.start("print(1)", level="host")
    assert "No isolation" in live.plan.access[0]
    assert {"filesystem", "network"} <= set((await live.wait()).not_enforced)


EDIT = "import os\nprint(sorted(os.listdir()))\nopen('a.txt', 'w').write('new')"


async def test_review_changes_only_the_copy(run, level, project, service):
    (project / "a.txt").write_text("old")
    result = await run(EDIT, level=level)
    assert [(change.path, change.kind) for change in result.changes] == [("a.txt", "modified")]
    assert ((project / "a.txt").read_text(), result.applied) == ("old", False)
    assert (await run("print(open('a.txt').read())", level=level)).stdout == "old\n"
    await service.reviews.apply(result.id)
    assert (project / "a.txt").read_text() == "new"


async def test_read_only_shows_the_files_and_takes_no_change(run, level, project):
    (project / "a.txt").write_text("old")
    result = await run(EDIT, level=level, mount="read-only")
    assert (result.stdout, result.changes, (project / "a.txt").read_text()) == ("['a.txt']\n", (), "old")
    assert (result.status is Status.FAILED) or "read_only" in result.not_enforced


async def test_none_shows_no_files(run, level, project):
    (project / "a.txt").write_text("old")
    result = await run(EDIT, level=level, mount="none")
    assert (result.status, result.stdout, (project / "a.txt").read_text()) == (Status.OK, "[]\n", "old")
    assert (result.review, [artifact.name for artifact in result.artifacts]) == ("outputs", ["a.txt"])


async def test_read_write_changes_the_project_live_and_can_be_undone(run, local_level, project, service):
    (project / "a.txt").write_text("old")
    code = "open('a.txt', 'w').write('new'); print('written', __file__); input()"
    live = await run.start(code, level=local_level, mount="read-write")
    await printed(live, "written")
    assert (project / "a.txt").read_text() == "new"
    await live.write(b"\n")
    assert (await live.wait()).applied
    await service.reviews.undo(live.id)
    assert {path.name: path.read_text() for path in project.iterdir()} == {"a.txt": "old"}


async def test_read_write_masks_what_is_left_out(run, local_isolated_level, project):
    (project / ".env").write_text("KEY=private")
    (project / ".git").mkdir()
    (project / ".git/config").write_text("private")
    code = f"""{TRY}
import os
print(repr(open('.env').read()), os.listdir('.git'))
print(attempt(lambda: open('.env', 'w')), attempt(lambda: open('.git/hook', 'w')), attempt(lambda: os.rename('.env', 'x')))
"""
    assert (await run(code, level=local_isolated_level, mount="read-write")).stdout == "'' []\nno no no\n"
    assert (project / ".env").read_text() == "KEY=private"


async def test_dependency_folders_can_be_used_and_the_real_ones_never_change(run, local_isolated_level, project):
    (project / "node_modules/tiny").mkdir(parents=True)
    (project / "node_modules/tiny/index.js").write_text("module.exports = 42;")
    code = "console.log(require('tiny'));\nrequire('fs').writeFileSync('node_modules/tiny/index.js', '');"
    result = await run(code, level=local_isolated_level)
    assert (result.stdout, result.status, result.changes) == ("42\n", Status.OK, ())
    assert (project / "node_modules/tiny/index.js").read_text() == "module.exports = 42;"


async def test_a_project_with_an_awkward_name_and_a_private_mode_works(run, level, tmp_path):
    run.project = tmp_path / 'my: "pro,ject" blå'
    (run.project / "odd: dir/node_modules").mkdir(parents=True)
    run.project.chmod(0o700)
    result = await run("mkdir o; echo 1 > o/a; mkdir locked; chmod 000 locked", level=level, language="bash")
    assert (result.status, "o/a" in [change.path for change in result.changes]) == (Status.OK, True)
