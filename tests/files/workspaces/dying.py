"""Does one thing to a workspace again and again, and is killed one step later each time.

    python -m tests.files.workspaces.dying ACT FOLDER [BUCKET_URL ENDPOINT]

It leaves a Helse home FOLDER/N for each attempt. A step is any call that changes the disk.
"""

import itertools
import os
import shutil
import signal
import sys
from pathlib import Path

from helse_desktop.access.credentials.definition import Secret
from helse_desktop.access.credentials.vault import Vault  # noqa: F401  Imported once, for all the attempts.
from helse_desktop.files.workspaces import editing
from helse_desktop.files.workspaces.run_changes import store_changes
from helse_desktop.files.workspaces.storages import checked_storage
from helse_desktop.runs.parts import Parts

BEFORE = {"kept": "0", "edited": "1", "gone/file": "2"}
AFTER = {"kept": "0", "edited": "3", "gone": "4", "new/file": "5"}
RUN_ID = "abcdef012345"
_STEPS = {"os.rename", "os.remove", "os.rmdir", "os.mkdir", "os.link", "os.chmod", "os.chown"}


def parts_at(home, keys=None):
    parts = Parts({**os.environ, "HELSE_HOME": str(home)})
    if keys:
        parts.vault.save(Secret("KEYS"), keys, launch_only=True)
    return parts


def _fill(root, files):
    shutil.rmtree(root / "gone", ignore_errors=True)
    for path, text in files.items():
        (root / path).parent.mkdir(exist_ok=True)
        (root / path).write_text(text)


def _die_at(step):
    steps = itertools.count(1)

    def watch(event, arguments):
        is_step = event in _STEPS or (event == "open" and arguments[2] & (os.O_WRONLY | os.O_CREAT))
        if is_step and next(steps) == step:
            os.kill(os.getpid(), signal.SIGKILL)

    sys.addaudithook(watch)


def attempt(act, folder, step, bucket):
    parts = parts_at(folder / str(step), os.environ.get("KEYS"))
    catalog = parts.workspaces
    workspace = catalog.create("w")
    with workspace.open() as opened:
        if bucket:
            catalog.move(opened, checked_storage("team", f"{bucket[0]}/{step}", secret="KEYS", endpoint=bucket[1]))
        _fill(workspace.root, BEFORE)
        opened.save()
        catalog.sync(opened, may_fetch=True)
        opened.begin_run(RUN_ID, "script", parts.owner.id)
        opened.place_script("script.py", b"")
        _fill(workspace.root, AFTER)
        if act != "save":
            opened.save()
    _die_at(step)
    if act == "delete":
        catalog.delete(workspace, from_bucket=False)
    elif act == "trim":
        catalog.trim(workspace, 1)
    else:
        with workspace.open() as opened:
            if act == "save":
                store_changes(workspace, opened.save().delta, parts.changes, RUN_ID, None)
            elif act == "rollback":
                opened.roll_back(RUN_ID)
            elif act == "edit":
                editing.write_file(opened, "edited", b"6")
            else:
                assert catalog.sync(opened, may_fetch=True).uploaded


def main(act, folder, *bucket):
    for step in itertools.count(1):
        if (child := os.fork()) == 0:
            attempt(act, Path(folder), step, bucket)
            os._exit(0)
        if (code := os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])) != -signal.SIGKILL:
            sys.exit(code)


if __name__ == "__main__":
    main(*sys.argv[1:])
