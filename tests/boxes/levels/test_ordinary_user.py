"""The tests may run as root, and people do not. These run the real command as an ordinary user."""

import json
import os
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path

import pytest

import helse_desktop
from tests.support.processes import KERNEL_GAPS, UNDER_GVISOR
from tests.support.relay import EngineRelay

USER = 65534
SYSTEM_PYTHON = f"/usr/bin/python{sys.version_info[0]}.{sys.version_info[1]}"


@pytest.fixture
def as_user(local_isolated_level):
    """`as_user(*arguments)` is `helse --json` in `as_user.project`, which belongs to `as_user.uid`."""
    is_root = os.geteuid() == 0
    if is_root and not os.path.exists(SYSTEM_PYTHON):
        pytest.skip(f"An ordinary user may not be able to reach this Python, and there is no {SYSTEM_PYTHON}.")
    top = Path(tempfile.mkdtemp(prefix="helse-user-"))
    for name in ("project", "home", "checkout", "packages"):
        (top / name).mkdir(mode=0o700)
    env = {"PATH": f"{top}/packages/nsjail/bin:{os.environ['PATH']}", "HOME": str(top / "home")}
    relay = EngineRelay(top / "engine") if local_isolated_level == "docker" else None
    env["DOCKER_HOST"] = f"unix://{top}/engine"
    argv = [sys.executable]
    if is_root:
        subprocess.run(["chown", "-R", f"{USER}:{USER}", top], check=True)
        # The checkout may be in root's own folder, so show it elsewhere, in a mount namespace that ends with the command.
        show = 'mount --bind "$1" "$0/checkout" && mount --bind "$2" "$0/packages" && shift 2 && exec "$@"'
        places = [top, Path(helse_desktop.__file__).parent.parent, sysconfig.get_path("purelib")]
        become = ["setpriv", f"--reuid={USER}", f"--regid={USER}", "--clear-groups"]
        argv = ["unshare", "--mount", "sh", "-c", show, *places, *become, SYSTEM_PYTHON]
        env["PYTHONPATH"] = f"{top}/checkout:{top}/packages"

    def command(name, *arguments):
        level = ["--yes", "--level", local_isolated_level] if name == "run" else []
        line = [*argv, "-m", "helse_desktop", *name.split(), "--json", *level, *arguments]
        done = subprocess.run(line, cwd=top / "project", env=env, input="", capture_output=True, text=True, check=False)
        assert done.stdout, done.stderr
        answer = json.loads(done.stdout)
        assert answer.get("status") != "error", answer["message"]
        return answer

    command.project, command.home, command.uid = top / "project", top / "home", USER if is_root else os.geteuid()
    command.env = env
    yield command
    if relay:
        relay.close()
    subprocess.run(["chmod", "-R", "u+rwX", top], check=True)
    shutil.rmtree(top)


def test_the_user_can_write_dependency_folders_and_the_real_ones_stay(as_user):
    as_user(
        "run", "--language", "bash", "--mount", "read-write", "-c", "mkdir -p node_modules/a; echo 1 > node_modules/a/f"
    )
    code = "cd node_modules; ls; cat a/f; echo 2 > a/f; mv a b; mkdir a; chmod 000 a b"
    for _ in range(2):
        result = as_user("run", "--language", "bash", "-c", code)
        assert (result["status"], result["stdout"], result["stderr"], result["changes"]) == ("ok", "a\n1\n", "", [])
    assert (as_user.project / "node_modules/a/f").read_text() == "1\n"


def test_what_a_run_writes_is_the_users_and_cleaning_up_needs_no_root(as_user):
    code = "whoami; mkdir o; echo 1 > o/a; for d in locked /tmp/locked; do mkdir -p $d/deep; chmod 000 $d; done"
    result = as_user("run", "--language", "bash", "-c", code)
    assert (result["status"], result["stdout"], set(result["not_enforced"])) == ("ok", "sandbox\n", KERNEL_GAPS)
    if UNDER_GVISOR:
        assert "is not recorded in this sandbox" in result["observed"]["reason"]
    else:
        assert "/usr/bin/whoami" in result["observed"]["ran"]
    assert as_user("apply", "last", "o")["applied"]
    assert {(as_user.project / path).stat().st_uid for path in ("o", "o/a")} == {as_user.uid}
    assert as_user("run", "--language", "bash", "-c", "ls")["stdout"] == "o\n"
    assert list(as_user.home.glob(".cache/*/boxes/*")) == []
    assert {path.lstat().st_uid for path in as_user.home.rglob("*")} == {as_user.uid}


@pytest.mark.parametrize("local_isolated_level", ["docker"], indirect=True)
def test_a_workspace_with_locked_files_is_saved_rolled_back_and_deleted_without_root(as_user):
    as_user("workspace create", "w")
    code = "mkdir -p locked/deep; echo 1 > locked/deep/a; chmod 000 locked/deep/a locked/deep locked ."
    result = as_user("run", "--workspace", "w", "--language", "bash", "-c", code)
    assert [change["path"] for change in result["changes"]] == ["locked/deep/a"]
    assert as_user("workspace rollback", "w", "last")["save"]["change_count"] == 1
    as_user("workspace rm", "w", "--yes")
    assert list(as_user.home.glob(".local/share/*/workspaces/*/files")) == []


def test_the_process_limit_and_live_writes_work(as_user):
    code = (
        "import subprocess\nopen('live', 'w').close()\nfor i in range(60): subprocess.Popen(['sleep', '20']); print(i)"
    )
    result = as_user("run", "--processes", "20", "--mount", "read-write", "-c", code)
    assert (result["status"], 12 <= len(result["stdout"].split()) < 20) == ("failed", True)
    assert (as_user.project / "live").stat().st_uid == as_user.uid
