import os

import pytest

from helse_desktop.base.flushing import MANY_FILES
from helse_desktop.files.tree import Tree
from helse_desktop.store.blobs import Blobs


def test_a_tree_in_bulk_follows_no_link_sees_a_folder_made_anew_and_closes_all(tmp_path):
    (tmp_path / "project").mkdir()
    (tmp_path / "project/out").symlink_to(tmp_path)
    before = len(os.listdir("/dev/fd"))
    with Tree(tmp_path / "project").in_bulk() as tree:
        for number in range(20):
            tree.make_folder(f"f{number}", 0o755)
            tree.create(f"f{number}/a", [b"1"], 0o644)
            tree.make_hard_link("f0/a", f"f{number}/b")
        for path in ("out/x", "f19/..", "f19/", "f19//x", "/x", "f19/../../x"):
            with pytest.raises(OSError, match=r"directory|not inside|symbolic"):
                tree.create(path, [b"1"], 0o644)
        tree.unlink("f19/a"), tree.unlink("f19/b"), tree.remove_empty_folder("f19"), tree.make_folder("f19", 0o755)
        tree.create("f19/c", [b"2"], 0o644)
    assert os.listdir(tmp_path / "project/f19") == ["c"]
    assert os.listdir(tmp_path) == ["project"] and len(os.listdir("/dev/fd")) == before


@pytest.mark.parametrize("damage", [b"", b"tex", b"teXt", b"text and more"])
def test_storing_a_blob_again_mends_it(tmp_path, damage):
    digest = (blobs := Blobs(tmp_path)).put([b"text"])
    (tmp_path / digest).write_bytes(damage)
    assert blobs.read(blobs.put([b"text"])) == b"text"


def test_each_of_many_files_is_flushed_where_the_disk_cannot_be_flushed_whole(bench, monkeypatch):
    names = [f"folder/{number}" for number in range(MANY_FILES + 1)]
    bench.write({name: name for name in names})
    bench.run(dict.fromkeys(names, "new"))
    flushed = set()
    monkeypatch.setattr("helse_desktop.base.flushing._FLUSHED_WHOLE", ())
    monkeypatch.setattr(os, "fsync", lambda descriptor: flushed.add(os.fstat(descriptor).st_ino))
    bench.apply()
    backups = [bench.store.blobs.path_of(entry.content) for entry in bench.store.load(bench.id)[0].before.values()]
    assert {os.stat(path).st_ino for path in (*backups, *(bench.project / n for n in (*names, "folder")))} <= flushed
    monkeypatch.undo()
    bench.undo()
    assert [bench.text(name) for name in names] == names
