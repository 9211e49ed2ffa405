import json
import os
import threading

import pytest
from hypothesis import given
from hypothesis import strategies as st

from helse_desktop.base.errors import ConflictError, HelseError, InputError
from helse_desktop.files.change_set import parents_of
from helse_desktop.files.tree import Tree
from helse_desktop.files.workspaces.folder import WorkingFolder
from helse_desktop.files.workspaces.manifest import checked_rows, folder_row, is_folder_row
from helse_desktop.files.workspaces.merging import merge
from helse_desktop.files.workspaces.names import checked_name, checked_path
from tests.support.folders import held_in
from tests.support.running import wait_until


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("", "needs a name"),
        ("../x", "is a path"),
        ("/tmp/x", "is a path"),
        ("a\\b", "is a path"),
        ("..", "is a path"),
        ("x" * 65, "at most 64"),
        *((name, "cannot be the name") for name in (".hidden", "-x", "a b", "blå", "nul", "a.", "a\x1b[2J", "a\nb")),
    ],
)
def test_odd_names_are_explained(name, words):
    with pytest.raises(InputError, match=words) as refusal:
        checked_name(name, "workspace")
    assert str(refusal.value).isprintable()


async def test_letter_case_and_stray_spaces_name_the_same_workspace(sales, service):
    assert (await service.workspaces.get(" SALES\n")).name == "sales"
    with pytest.raises(InputError, match="already a workspace sales"):
        await service.workspaces.create("Sales")
    with pytest.raises(InputError, match=r"Did you mean sales\?"):
        await service.workspaces.get("sale")
    assert await service.workspaces.names() == ["sales"]


@given(
    st.lists(st.sampled_from(["..", ".", "/", "a", "~", "workspace", "\0", "\\", " ", "\udcff"]), max_size=8).map(
        "".join
    )
)
def test_no_path_leads_outside(typed):
    try:
        path = checked_path(typed)
    except InputError:
        return
    assert "\0" not in path
    assert os.path.normpath(f"/top/{path}") == f"/top/{path}".rstrip("/")


async def test_uploads_keep_their_bytes_and_leave_private_files_behind(sales, tmp_path):
    (folder := tmp_path / "data").mkdir()
    (folder / "blå & <b>.csv").write_bytes(utf16 := "a;b\r\n".encode("utf-16"))
    (folder / ".env").write_text("KEY=1")
    (folder / "link").symlink_to(tmp_path)
    done = await sales.workspaces.upload("sales", [folder])
    assert done.paths == ("uploads/data/blå & <b>.csv",) and ".env" in done.notices[0]
    assert await sales.workspaces.read("sales", "~/workspace/uploads/data/blå & <b>.csv") == utf16
    assert "Replaced" in (await sales.workspaces.upload("sales", [folder])).notices[-1]
    before = sales.held
    with pytest.raises(InputError, match="There is no file"):
        await sales.workspaces.upload("sales", [folder / ".env", tmp_path / "missing"])
    with (tmp_path / "huge").open("wb") as sparse:
        sparse.truncate(11 << 30)
    with pytest.raises(InputError, match="can hold 10 GB"):
        await sales.workspaces.upload("sales", [tmp_path / "huge"])
    assert sales.held == before


async def test_links_that_a_box_leaves_are_never_followed(sales, tmp_path):
    (outside := tmp_path / "outside").mkdir()
    (outside / "key").write_text("needle")
    await sales.write("d/key", "inside")
    await sales.run(f"rm -r d; ln -s {outside} d; ln -s {outside} uploads; ln -s {outside}/key k; mkfifo pipe")
    (tmp_path / "key").write_text("uploaded")
    workspaces = sales.workspaces
    for refused in (
        workspaces.read("sales", "k"),
        workspaces.read("sales", "d/key"),
        workspaces.read("sales", "pipe"),
        workspaces.remove("sales", "d/key"),
        workspaces.upload("sales", [tmp_path / "key"]),
        sales.write("d/key", "written"),
    ):
        with pytest.raises(InputError):
            await refused
    assert await workspaces.search("sales", "needle") == []
    assert sorted(await workspaces.download("sales", "", tmp_path / "copy")) == ["d", "k", "pipe", "uploads"]
    await sales.write("k", "written")
    await sales.roll_back("last")
    assert (held_in(outside), held_in(tmp_path / "copy"), sales.held) == ({"key": "needle"}, {}, {"d/key": "inside"})


async def test_search_download_and_edits_lose_nothing(sales, tmp_path):
    workspaces = sales.workspaces
    await workspaces.write("sales", "d/north.csv", "x\r\nNorth,1\r\n".encode("utf-16"))
    found = await workspaces.search("sales", "NORTH")
    assert [(match.path, match.line, match.untrusted_text) for match in found] == [
        ("d/north.csv", 0, ""),
        ("d/north.csv", 2, "North,1"),
    ]
    (target := tmp_path / "mine.csv").write_text("mine")
    with pytest.raises(ConflictError, match="there already"):
        await workspaces.download("sales", "d/north.csv", target)
    with pytest.raises(ConflictError, match="changed since it was opened"):
        await workspaces.write("sales", "d/north.csv", b"new", expected=b"stale")
    assert target.read_text() == "mine"
    await workspaces.remove("sales", "d")
    assert sales.held == {}
    await sales.roll_back("2")
    await workspaces.download("sales", "d/north.csv", target, replace=True)
    assert target.read_bytes() == "x\r\nNorth,1\r\n".encode("utf-16")


async def test_a_save_reads_only_what_changed_even_when_size_and_time_are_put_back(sales, monkeypatch):
    for number in range(300):
        (sales.root / f"f{number}").write_text("old")
    opened, real_open = [], Tree.open
    monkeypatch.setattr(Tree, "open", lambda tree, path, **how: opened.append(path) or real_open(tree, path, **how))

    def save():
        opened.clear()
        with sales.service.parts.workspaces.get("sales").open() as workspace:
            return workspace.save().delta

    wait_until(lambda: not save() and len(opened) < 100)  # A file is trusted once the clock has moved past it.
    status = (changed := sales.root / "f0").stat()
    changed.write_text("new")
    os.utime(changed, ns=(status.st_atime_ns, status.st_mtime_ns))
    assert list(save()) == ["f0"]
    assert len(opened) <= 101


async def test_what_passes_the_size_limit_is_named_and_not_read(sales):
    workspace = sales.service.parts.workspaces.get("sales")
    workspace.folder = WorkingFolder(workspace.root, workspace.contents, max_bytes=1000)
    (sales.root / "small").write_text("kept")
    with (sales.root / "sparse").open("wb") as file:
        file.truncate(1 << 40)
    with workspace.open() as opened:
        saved = opened.save()
    assert list(saved.delta) == ["small"] and "sparse" in saved.notices[0]


async def test_trimming_frees_old_versions_and_keeps_the_newest_rollbacks(sales):
    for version in "abc":
        await sales.write("f", version * 5000)
    assert await sales.workspaces.trim("sales", 1) == 5000
    (sales.root.parent / "index").unlink(missing_ok=True)
    with pytest.raises(InputError, match="no single run"):
        await sales.roll_back("2")
    await sales.roll_back("3")
    assert sales.held == {"f": "b" * 5000}


async def test_damage_and_newer_formats_are_refused_with_the_files_untouched(sales):
    await sales.write("f", "old")
    await sales.write("f", "new")
    for blob in (sales.root.parent / "contents").iterdir():
        blob.write_text("bad")
    with pytest.raises(HelseError, match="damaged, so nothing was rolled back"):
        await sales.roll_back("2")
    (sales.root.parent / "saves/00000003.jsonl").write_text(json.dumps({"version": 99}) + "\n{}\n")
    assert "newer version" in (await sales.run("echo 1 > f")).message
    assert "newer version" in (await sales.workspaces.list())[0].problem
    assert sales.held == {"f": "new"}
    await sales.workspaces.delete("sales")
    assert not sales.root.exists()


async def test_edits_from_many_threads_each_get_a_save(sales):
    from helse_desktop.files.workspaces.editing import write_file

    def write(number):
        with sales.service.parts.workspaces.get("sales").open() as opened:
            write_file(opened, f"f{number}", b"x")

    threads = [threading.Thread(target=write, args=(number,)) for number in range(8)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert [save.change_count for save in await sales.workspaces.saves("sales")] == [1] * 8


@pytest.mark.parametrize(
    "rows",
    [[], {"../x": None}, {"/x": None}, {"a\0": None}, {"a": ["file", 0, 1, "../../x"]}, {"a": ["device", 0, 0, ""]}],
)
def test_a_buckets_list_of_files_is_not_trusted(rows):
    with pytest.raises(ValueError, match=r"path|file"):
        checked_rows(rows)


def _manifest(files):
    manifest = {path: ("file", 0o644, 1, content) for path, content in files.items()}
    return manifest | {parent: folder_row() for path in files for parent in parents_of(path)}


_MANIFESTS = st.dictionaries(
    st.sampled_from(["a", "a/b", "a/b/c", "d.txt", "d.conflict-1.txt"]), st.sampled_from("123")
).map(_manifest)


@given(_MANIFESTS, _MANIFESTS, _MANIFESTS)
def test_a_merge_keeps_everything_that_either_side_wrote(base, ours, theirs):
    merged = merge(base, ours, theirs)
    for side in (ours, theirs):
        for path, row in side.items():
            if base.get(path) != row and not is_folder_row(row):
                assert row in (merged.manifest.get(path), merged.manifest.get(merged.set_aside.get(path)))
    assert all(is_folder_row(merged.manifest[parent]) for path in merged.manifest for parent in parents_of(path))
    assert merge(base, base, theirs).manifest == theirs
