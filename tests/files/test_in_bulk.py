import os

import pytest

from helse_desktop.base.errors import ConflictError
from helse_desktop.base.flushing import MANY_FILES
from helse_desktop.files import transaction
from helse_desktop.files.tree import Tree
from helse_desktop.store.blobs import Blobs
from tests.files.bench import act, age, in_full
from tests.files.test_applying import killer, was_killed

MANY = [f"folder{number % 2}/{number}" for number in range(MANY_FILES + 40)]


def test_a_tree_in_bulk_follows_no_link_sees_a_folder_made_anew_and_closes_all(tmp_path):
    (tmp_path / "project").mkdir()
    (tmp_path / "project/out").symlink_to(tmp_path)
    before = len(os.listdir("/dev/fd"))
    with Tree(tmp_path / "project").in_bulk() as tree:
        for number in range(20):
            tree.make_folder(f"f{number}", 0o755)
            tree.create(f"f{number}/a", [b"1"], 0o644)
            tree.make_hard_link("f0/a", f"f{number}/b")
        tree.create("top", [b"1"], 0o644)
        for number in range(19):  # The root's descriptor is in use while each of the others is opened.
            tree.make_hard_link("top", f"f{number}/top")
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


def files_in(folder):
    return {path: full for path, full in in_full(folder).items() if full.content}


@pytest.fixture
def before(bench):
    """The project's files, once a run has rewritten enough of them to be applied in batches."""
    bench.write({name: name for name in (*MANY, "one", "two")})
    act(bench.project, "ln folder0/0 folder1/twin; chmod 751 folder1/1")
    age(bench.project)
    bench.run("for f in folder*/*; do echo new >> $f; done; ln folder0/2 third; mv one t; mv two one; mv t two")
    return files_in(bench.project)


@pytest.mark.parametrize("batch_bytes", [20_000, 1 << 20])
def test_batches_keep_hard_links_and_are_undone_exactly(bench, before, monkeypatch, batch_bytes):
    monkeypatch.setattr(transaction, "_BATCH_BYTES", batch_bytes)
    bench.apply()
    after = files_in(bench.project)
    assert after.keys() == {*before, "third"}
    assert all(bench.text(name).startswith(f"{name}new") for name in MANY)
    assert (after["third"].names, after["folder0/0"].names) == (("folder0/2", "third"), ("folder0/0", "folder1/twin"))
    assert all((after[n].mode, after[n].attributes) == (before[n].mode, before[n].attributes) for n in MANY)
    bench.undo()
    assert files_in(bench.project) == before


def test_an_edit_made_while_a_batch_waits_is_kept_and_nothing_is_applied(bench, before, monkeypatch):
    edits = [{"folder1/7": "mine"}]
    monkeypatch.setattr(transaction, "flush_file_systems", lambda _: bench.write(edits.pop() if edits else {}) or True)
    with pytest.raises(ConflictError, match="folder1/7 changed just now"):
        bench.apply()
    assert bench.text("folder1/7") == "mine"
    assert files_in(bench.project) | {"folder1/7": before["folder1/7"]} == before


@pytest.mark.parametrize(("moment", "has_replaced"), [(len(MANY) // 2, False), (len(MANY) * 7 // 2, True)])
def test_a_kill_in_a_batch_leaves_no_draft_and_no_change(bench, before, moment, has_replaced):
    """Each draft has its mode set three times, and is then renamed."""
    with killer(bench, "apply") as process:
        assert was_killed(process, moment)
    assert any(bench.project.glob("folder*/.helse-*"))
    assert any("new" in bench.text(name) for name in MANY) == has_replaced
    assert bench.store.recover() == [bench.id]
    assert files_in(bench.project) == before
