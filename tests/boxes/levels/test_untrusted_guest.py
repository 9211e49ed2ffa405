"""Whatever a box sends is untrusted: frames, reports and archives."""

import asyncio
import contextlib
import json
import os
import tempfile
import time
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from helse_desktop.base.errors import HelseError
from helse_desktop.boxes.base import BoxLostError
from helse_desktop.files.tree import remove_tree
from helse_desktop.guest import archive, frames
from helse_desktop.model.events import Status
from tests.fuzz.targets import JOB, REPORT, follow_a_job_fed_with

ODD_VALUES = st.one_of(st.none(), st.floats(), st.integers(), st.text(max_size=3), st.just([]))
REPORTS = st.dictionaries(st.sampled_from([*REPORT, "breach", "error"]), ODD_VALUES, max_size=2)
PAYLOADS = st.one_of(st.binary(max_size=8), REPORTS.map(lambda odd: json.dumps(REPORT | odd).encode()))
FRAMES = st.tuples(st.integers(1, 9), st.sampled_from([0, JOB, JOB + 1, JOB + 2, frames.FIRST_CONNECTION]), PAYLOADS)


@given(st.lists(FRAMES, max_size=8), st.integers(1, 20))
def test_frames_survive_any_chunking(sent, size):
    data, decoder = b"".join(frames.encode(*frame) for frame in sent), frames.Decoder(1000)
    assert [frame for start in range(0, len(data), size) for frame in decoder.feed(data[start : start + size])] == sent


@settings(max_examples=300)
@given(st.lists(st.one_of(FRAMES.map(lambda frame: frames.encode(*frame)), st.binary(max_size=12)), max_size=6))
def test_garbage_ends_in_a_sane_exit_or_a_lost_box(pieces):
    with contextlib.suppress(BoxLostError):
        exit_ = asyncio.run(follow_a_job_fed_with(b"".join(pieces)))
        assert 0 <= exit_.code <= 255
        assert 0 <= exit_.usage.cpu_s < float("inf")


@pytest.mark.parametrize(
    ("data", "words"),
    [
        (frames.encode(frames.DATA, JOB + 2, bytes(frames.WINDOW_BYTES + 100)), "more data than was asked for"),
        (bytes([frames.DATA]) + bytes(4) + b"\xff" * 4, "length 4294967295"),
        (frames.encode(frames.EXITED, JOB, b"[" * 900), "malformed"),
    ],
    ids=["flood", "huge frame", "nested report"],
)
async def test_a_guest_that_breaks_the_rules_is_told_apart_from_one_that_hung_up(data, words):
    with pytest.raises(HelseError, match=words):
        await follow_a_job_fed_with(data)


async def test_a_supervisor_that_sends_garbage_ends_the_run_with_a_clear_error(run, jail, monkeypatch):
    monkeypatch.setattr(
        "helse_desktop.boxes.jail.backend.PYTHON_ARGUMENTS",
        ("-c", "print('garbage' * 9, flush=True); open(0, 'rb').read()"),
    )
    result = await run("print(1)", level=jail)
    assert result.status is Status.ERROR
    assert "cannot accept" in result.message


NAMES = st.lists(st.sampled_from(["a", "b", "link", "..", ".", "", "outside"]), min_size=1, max_size=3).map("/".join)
ENTRIES = st.fixed_dictionaries(
    {
        "path": NAMES,
        "kind": st.sampled_from(["file", "folder", "link", "hard link", "gone"]),
        "mode": st.sampled_from([0, 0o755, 0o4777]),
        "target": st.sampled_from(["../outside", "../outside/kept", "a", ".", "link", "link/kept"]),
        "attributes": st.sampled_from([None, {"user.a": "AA=="}, {"trusted.a": ""}, {"user.a": 1}, []]),
        "touched": st.booleans(),
        "size": st.just(0),
        "mtime": st.integers(),
    }
)


@settings(max_examples=300)
@given(st.lists(ENTRIES, max_size=8))
def test_no_archive_touches_anything_outside_its_folder(entries):
    top = Path(tempfile.mkdtemp())
    for name in ("root", "outside"):
        (top / name).mkdir()
    (top / "outside/kept").write_text("kept")
    (top / "root/link").symlink_to("../outside")
    before = archive.snapshot(str(top), ["root"])
    unpacker = archive.Unpacker(str(top / "root"), 1 << 20)
    for entry in entries:
        with contextlib.suppress(archive.ArchiveError):
            unpacker.feed(json.dumps(entry).encode() + b"\n")
    unpacker.close()
    assert archive.snapshot(str(top), ["root"]) == before
    remove_tree(top)


def described(root):
    def content(path):
        return os.readlink(path) if path.is_symlink() else path.is_file() and path.read_bytes()

    return {path: (info.st_mode, content(root / path)) for path, info in archive.walk(str(root))}


def test_an_archive_of_changes_makes_a_copy_equal_again(tmp_path):
    source, copy = tmp_path / "source", tmp_path / "copy"
    for folder in (source / "old/deep", source / "locked", copy):
        folder.mkdir(parents=True)
    for name in ("old/deep/file", "same", "becomes a folder", "locked/inner", "odd \n\udcff"):
        (source / name).write_bytes(os.urandom(200_000))
    (source / "locked").chmod(0o500)

    def transfer(since):
        unpacker, sent = archive.Unpacker(str(copy), 1 << 30), 0
        for chunk in archive.pack(str(source), since=since):
            unpacker.feed(chunk)
            sent += len(chunk)
        assert unpacker.close()
        assert described(copy) == described(source)
        return sent

    transfer(None)
    since = archive.snapshot(str(source))
    remove_tree(source / "old")
    (source / "old").symlink_to("same")
    (source / "becomes a folder").unlink()
    (source / "becomes a folder").mkdir()
    (source / "locked/inner").write_text("edited")
    assert transfer(since) < 2000


@pytest.mark.parametrize("skew_s", [-3600, 3600])
def test_what_a_box_with_another_time_wrote_is_dated_by_our_clock(tmp_path, skew_s):
    started, unpacker = time.time_ns(), archive.Unpacker(str(tmp_path), 1 << 20, by_own_clock=True)
    theirs = started + skew_s * 10**9
    for entry in ({"path": "written", "mtime": theirs, "clock": theirs}, {"path": "set", "mtime": 5}):
        unpacker.feed(json.dumps({"kind": "file", "mode": 0o644, **entry}).encode() + b"\n")
    assert started <= (tmp_path / "written").stat().st_mtime_ns <= time.time_ns()
    assert (tmp_path / "set").stat().st_mtime_ns == 5


def test_an_archive_past_its_budget_is_refused_before_it_is_written(tmp_path):
    entry = {"path": "big", "kind": "file", "mode": 0o644, "size": 1 << 40, "mtime": 0}
    with pytest.raises(archive.TooLargeError):
        archive.Unpacker(str(tmp_path), 1 << 20).feed(json.dumps(entry).encode() + b"\n")
    assert list(tmp_path.iterdir()) == []
