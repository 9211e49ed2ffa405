"""What people stored with a release opens, whole, in every later one. Never remake the archive of a release."""

import os
import tarfile
from pathlib import Path

import pytest

from helse_desktop.base.version import __version__
from helse_desktop.files import records
from tests.store.sample import PLACE, RELEASED, TAKEN_S, TOKEN, Sample


def test_this_version_has_its_sample():
    assert (RELEASED / f"{__version__}.tar.xz").exists()
    assert (RELEASED / f"changes-{records.VERSION}.tar.xz").exists()


@pytest.mark.parametrize("archive", sorted(RELEASED.glob("*.tar.xz")), ids=lambda path: path.name)
def test_a_released_store_opens_whole(archive, tmp_path, jail):
    with tarfile.open(archive) as packed:
        packed.extraction_filter = getattr(tarfile, "tar_filter", None)  # Python has it from 3.11.4.
        packed.extractall(tmp_path)
    helse = Sample(tmp_path)

    settings = helse.json("config")
    assert (settings["level"]["value"], settings["timeout"]) == ("jail", {"value": 90, "source": "project"})
    assert [grant["host"] for grant in helse.json("host", "list")] == ["api.example.org"]
    assert helse.json("database", "query", "shop", "SELECT * FROM orders")["rows"] == [["tea"]]

    [applied] = [helse.json("show", run["id"]) for run in helse.json("history", "--search", "blåbær")]
    [failed] = [helse.json("show", run["id"]) for run in helse.json("history", "--search", "halted")]
    assert (applied["stdout"], applied["applied"], applied["pinned"]) == ("blåbær\n", True, True)
    assert (failed["status"], failed["exit_code"], failed["stderr"]) == ("failed", 3, "halted\n")
    assert (tmp_path / Path(failed["artifacts"][0]["path"]).relative_to(PLACE)).read_text() == "a,b\n"
    helse("undo", applied["id"])
    helse("apply", failed["id"])
    assert (helse.project / "notes.txt").read_bytes() == b"one\r\ntwo\r\n"
    assert (helse.project / "table.csv").read_text() == "a,b\n"

    if archive.name != "0.1.0.tar.xz":  # Its change sets have no metadata.
        for verb, output in (("undo", "tidied"), ("apply", "sorted")):
            helse(verb, helse.json("history", "--search", output)[0]["id"])
        dates = [(helse.project / name).stat().st_mtime for name in ("deleted.jpg", "2011/moved.jpg", "dated.jpg")]
        assert dates == [TAKEN_S, TAKEN_S, 5]
        assert os.getxattr(helse.project / "deleted.jpg", "user.rating") == b"5"

    if archive.name not in ("0.1.0.tar.xz", "changes-2.tar.xz"):  # They have no steps.
        [step] = [helse.json("show", run["id"]) for run in helse.json("history", "--search", "stepped")]
        assert (step["observed"]["read"], "Second step" in helse("history")) == (["notes.txt"], True)
        counted = helse("exec", "--after", step["id"], "--", "sh", "-c", "ls many | wc -l; tail -n 1 many/1")
        assert counted.split() == ["80", "three"]

    reversed_token = helse("run", "-y", "--env-secret", "TOKEN", "-c", "import os; print(os.environ['TOKEN'][::-1])")
    assert reversed_token.strip() == TOKEN[::-1]

    newest, _ = helse.json("workflow", "runs", "count")
    assert helse("workflow", "run", "count") == "3\n"
    helse("workspace", "rollback", "counter", newest["id"])
    assert helse("workspace", "cat", "counter", "n") == "x\n"
