"""A real file system of a few megabytes, which tests can fill. It exists only for the commands that are run on it."""

import contextlib
import json
import subprocess
import sys
from pathlib import Path

_RUN_EACH_LINE = """
import json, subprocess, sys
for line in sys.stdin:
    argv, options = json.loads(line)
    done = subprocess.run(argv, stdin=subprocess.DEVNULL, capture_output=True, text=True, **options)
    print(json.dumps([done.returncode, done.stdout, done.stderr]), flush=True)
"""


class SmallDisk:
    def __init__(self, folder, shell):
        self.folder = folder
        self._shell = shell
        self.files = Path(f"/proc/{self.run('sh', '-c', 'echo $PPID').stdout.strip()}/root{folder}")  # from outside

    def run(self, *argv, **options):
        print(json.dumps([argv, options], default=str), file=self._shell.stdin, flush=True)
        return subprocess.CompletedProcess(argv, *json.loads(self._shell.stdout.readline()))

    def fill(self, *, leave_bytes=0):
        with open(self.files / "ballast", "ab", buffering=0) as ballast:
            with contextlib.suppress(OSError):
                while True:
                    ballast.write(bytes(4096))
            ballast.truncate(max(0, ballast.tell() - leave_bytes))

    def free(self):
        (self.files / "ballast").unlink()


@contextlib.contextmanager
def small_disk(folder, size_mb):
    folder.mkdir(parents=True, exist_ok=True)
    mount = ["bwrap", "--dev-bind", "/", "/", "--size", str(size_mb << 20), "--tmpfs", folder]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([*mount, sys.executable, "-c", _RUN_EACH_LINE], **pipes) as shell:
        yield SmallDisk(folder, shell)
