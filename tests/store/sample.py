"""A small store with one of everything, as a release leaves it: `python -m tests.store.sample` packs this version's.

Given a name, it packs the sample of a format that is new since the last release. A sample is made and opened at one
fixed place, in a mount namespace, because a store names its projects by path.
"""

import contextlib
import json
import os
import sqlite3
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

from helse_desktop.base.version import __version__

RELEASED = Path(__file__).parent / "released"
PLACE = "/mnt/sample"
TOKEN = "sample-token-0123456789"
TAKEN_S = 1_300_000_000


class Sample:
    def __init__(self, folder):
        self.folder = folder
        self.project = folder / "project"

    def __call__(self, *arguments, stdin="", exits=0):
        mount = ["bwrap", "--dev-bind", "/", "/", "--tmpfs", "/mnt", "--bind", self.folder, PLACE]
        command = [*mount, "--chdir", f"{PLACE}/project", sys.executable, "-m", "helse_desktop", *arguments]
        environ = {
            **os.environ,
            "HELSE_HOME": f"{PLACE}/helse",
            "HELSE_PASSPHRASE": "a sample passphrase",
            "DBUS_SESSION_BUS_ADDRESS": f"unix:path={PLACE}/no-bus",
        }
        done = subprocess.run(command, input=stdin, capture_output=True, text=True, env=environ, check=False)
        assert done.returncode == exits, done.stderr
        return done.stdout

    def json(self, *arguments):
        return json.loads(self(*arguments, "--json"))


def fill(helse):
    helse.project.mkdir()
    (helse.project / "notes.txt").write_bytes(b"one\r\ntwo\r\n")
    (helse.project / ".env").write_text("HELSE_TIMEOUT=90\n")
    with contextlib.closing(sqlite3.connect(helse.folder / "shop.db")) as shop:
        shop.executescript("CREATE TABLE orders (item); INSERT INTO orders VALUES ('tea');")
    helse("config", "set", "level", "jail")
    helse("config", "trust", "--yes")
    helse("host", "allow", "api.example.org")
    helse("secret", "set", "TOKEN", "--host", "api.example.org", stdin=TOKEN)
    helse("database", "add", "shop", f"sqlite:///{PLACE}/shop.db")
    helse("run", "-y", "--apply", "-c", "open('notes.txt', 'ab').write(b'three\\r\\n'); print('blåbær')")
    helse("pin", "last")
    helse("run", "-y", "--language", "bash", "-c", "echo a,b > table.csv; echo halted >&2; exit 3", exits=3)
    for name in ("deleted.jpg", "moved.jpg", "dated.jpg"):
        (helse.project / name).write_text(name)
        os.utime(helse.project / name, (TAKEN_S, TAKEN_S))
    os.setxattr(helse.project / "deleted.jpg", "user.rating", b"5")
    helse("run", "-y", "--apply", "--language", "bash", "-c", "rm deleted.jpg; echo tidied")
    helse("run", "-y", "--language", "bash", "-c", "mkdir 2011; mv moved.jpg 2011; touch -d @5 dated.jpg; echo sorted")
    helse("run", "-y", "--language", "bash", "-c", "mkdir many; touch many/{1..80}")
    helse("run", "-y", "--after", "last", "--language", "bash", "-c", "cat notes.txt > many/1; echo stepped")
    helse("rename", "last", "Second step")
    helse("workspace", "create", "counter")
    helse(
        "workflow",
        "save",
        "count",
        "-y",
        "--workspace",
        "counter",
        "--language",
        "bash",
        "-c",
        "echo x >> n; wc -l < n",
    )
    helse("workflow", "run", "count")
    helse("workflow", "run", "count")


def _anonymous(entry):
    if entry.name.startswith("./helse/cache"):
        return None
    return entry.replace(uid=0, gid=0, uname="", gname="", deep=False)


if __name__ == "__main__":
    name = sys.argv[1] if len(sys.argv) > 1 else __version__
    with tempfile.TemporaryDirectory() as top, tarfile.open(RELEASED / f"{name}.tar.xz", "x:xz") as archive:
        fill(Sample(Path(top)))
        archive.add(top, ".", filter=_anonymous)
