"""For random trees and random edits: apply equals the direct run, undo restores all, and git agrees with the patch."""

import contextlib
import os
import random
import shutil
import tempfile
from pathlib import Path

from hypothesis import example, given, settings
from hypothesis import strategies as st

from helse_desktop.base.errors import InputError
from helse_desktop.files.line_diff import LineDiff, diff_of
from helse_desktop.files.tree import is_plain_path, remove_tree
from tests.files.bench import Bench, age, git_apply, in_full
from tests.support.folders import snapshot

names = st.sampled_from(["a", "b", "c", "two words ", 'q"\\\n', os.fsdecode(b"\xff\xc3\xa5")])
paths = st.lists(names, min_size=1, max_size=3).map("/".join)
lines = st.sampled_from([b"x\n", b"y\n", b"crlf\r\n", b"\n", b"-- a\n", b"\\ odd\n", b"\xff\r", b"no end"])
texts = st.lists(lines, max_size=30).map(b"".join)
numbered = st.sets(st.integers(0, 39), max_size=4).map(
    lambda cut: b"".join(b"%d\n" % n for n in range(40) if n not in cut)
)
edits = st.lists(
    st.one_of(
        st.tuples(st.just("write"), paths, st.one_of(numbered, texts, st.binary(max_size=200))),
        st.tuples(st.just("rewrite"), st.integers(0, 20), numbered),
        st.tuples(st.just("chmod"), st.integers(0, 20), st.sampled_from([0o700, 0o755, 0o600, 0o644, 0o750])),
        st.tuples(st.just("move"), st.integers(0, 20), paths),
        st.tuples(st.just("remove"), st.integers(0, 20), st.none()),
        st.tuples(st.just("folder"), paths, st.none()),
        st.tuples(st.just("link"), paths, st.sampled_from(["a", "b/c", "../outside", "nowhere"])),
        st.tuples(st.just("hard link"), st.integers(0, 20), paths),
        st.tuples(st.just("copy"), st.integers(0, 20), paths),
        st.tuples(st.just("date"), st.integers(0, 20), st.integers(0, 10**9)),
        st.tuples(st.just("attribute"), st.integers(0, 20), st.sampled_from([b"", b"\xff", None])),
    ),
    min_size=2,
    max_size=10,
)


def clear_the_way(root, path):
    *folders, _ = path.split("/")
    for depth in range(1, len(folders) + 1):
        if (folder := root.joinpath(*folders[:depth])).is_symlink() or not folder.is_dir():
            remove_tree(folder)
            folder.mkdir()
    remove_tree(root / path)
    return root / path


def perform(root, steps):
    for number, (verb, where, argument) in enumerate(steps):
        if isinstance(where, int):
            if not (existing := sorted(snapshot(root))):
                continue
            target = root / existing[where % len(existing)]
        if verb == "write":
            clear_the_way(root, where).write_bytes(argument)
        elif verb == "date":
            os.utime(target, ns=(0, argument * 10**9 + number), follow_symlinks=False)
        elif verb == "attribute" and not target.is_symlink():
            os.setxattr(target, "user.age", argument or b"")
            if argument is None:
                os.removexattr(target, "user.age")
        elif verb in ("hard link", "copy") and not target.is_symlink() and target.is_file():
            (os.link if verb == "hard link" else shutil.copy2)(target, root / "moving")
            (root / "moving").rename(clear_the_way(root, argument))
        elif verb == "folder":
            clear_the_way(root, where).mkdir()
        elif verb == "link":
            clear_the_way(root, where).symlink_to(argument)
        elif verb == "move":
            target.rename(root / "moving")
            (root / "moving").rename(clear_the_way(root, argument))
        elif verb == "remove":
            remove_tree(target)
        elif verb == "chmod" and not target.is_symlink():
            target.chmod(argument | 0o700 * target.is_dir())
        elif verb == "rewrite" and not target.is_symlink() and target.is_file():
            target.write_bytes(argument)


@contextlib.contextmanager
def scenario(setup, run):
    """Gives the bench after the run, the project as it was, and as a direct run would have left it."""
    with tempfile.TemporaryDirectory() as folder:
        bench = Bench(Path(folder).resolve())
        (direct := Path(folder, "direct")).mkdir()
        for root in (bench.project, direct):
            perform(root, setup)
            age(root)
        perform(direct, run)
        before = in_full(bench.project)
        bench.run(lambda root: perform(root, run))
        yield bench, before, in_full(direct)


def assert_as_direct(project, direct, before):
    """But for the dates of what the run wrote, and for what it made anew just as it was, which is no change."""
    applied = in_full(project)
    assert applied.keys() == direct.keys()
    written = {path for path, full in direct.items() if full.date > 1_700_000_000 * 10**9}
    remade = {path for path in written & before.keys() if direct[path][:2] == before[path][:2]}
    for path, full in direct.items():
        found = applied[path]._replace(date=full.date) if path in written or path == "." else applied[path]
        if path in remade and not full.attributes:
            found = found._replace(attributes={})
        if not remade.isdisjoint(found.names):
            found = found._replace(names=full.names)
        assert found == full, path
        assert path not in written - remade or full.mode[0] == "d" or applied[path].date >= full.date


def seen_by_a_run(bench):
    seen = {}
    assert bench.run(lambda root: seen.update(in_full(root))) == {}
    return seen


def as_git_sees(tree):
    return {path: (mode[0], mode[3], content) for path, (mode, content, *_) in tree.items() if mode[0] != "d"}


@given(edits, edits, st.booleans())
@example([("write", "b", b"x")], [("hard link", 0, "c"), ("rewrite", 0, b"x")], False)
def test_apply_equals_the_direct_run_and_undo_restores_the_original(setup, run, live):
    with scenario(setup, run) as (bench, before, after):
        assert in_full(bench.project) == before == seen_by_a_run(bench)
        if changes := bench.run(lambda root: perform(root, run), live=live):
            bench.apply(*changes)
        assert_as_direct(bench.project, after, before)
        if changes:
            assert seen_by_a_run(bench) == in_full(bench.project)
            bench.store.undo("run-2")
        assert_restored(bench.project, before, after if live else {})


def assert_restored(project, before, live):
    """What a live run made anew just as it was is no change, so no undo takes it back."""
    now = in_full(project)
    assert now.keys() == before.keys()
    remade = {p for p in live.keys() & before.keys() if live[p][:2] == before[p][:2] and live[p].date > 17 * 10**17}
    for path, full in before.items():
        assert now[path][:2] == full[:2] if remade.intersection(full.names) else now[path] == full, path


@given(edits, edits, st.randoms(use_true_random=False))
@example([("folder", "c/b/a", None), ("write", "c/c", b"y")], [("write", "c", b"")], random.Random(9022))
def test_partial_applies_in_any_order_add_up(setup, run, chance):
    with scenario(setup, run) as (bench, before, after):
        pieces = []
        for change in bench.store.load(bench.id)[0].changes:
            diff = diff_of(change, bench.store.blobs)
            pieces += [(change.name, [n + 1]) for n in range(len(diff.hunks) if diff else 0)] or [(change.name, None)]
        chance.shuffle(pieces)
        for name, hunks in pieces:
            with contextlib.suppress(InputError):  # Half of a swap, which the last apply brings.
                bench.apply(hunks={name: hunks}) if hunks else bench.apply(name, exact=True)
        if pieces:
            assert bench.apply(*(name for name, _ in pieces), exact=True) == "applied"
        assert_as_direct(bench.project, after, before)
        if pieces:
            bench.undo()
        assert in_full(bench.project) == before


@given(edits, edits)
@example([("write", "a /b", b"x")], [("chmod", 1, 0o755)])
def test_git_apply_turns_the_project_into_the_direct_run(setup, run):
    # Git cannot replace a link that loops with a folder, whoever wrote the patch.
    setup = [(verb, path, "nowhere" if verb == "link" else argument) for verb, path, argument in setup]
    with scenario(setup, run) as (bench, _, after):
        for folder in sorted(bench.project.rglob("*"), reverse=True):  # Git knows nothing of empty folders.
            with contextlib.suppress(OSError):
                folder.rmdir()
        git_apply(bench.project, bench.patch(), "--allow-empty")
        assert as_git_sees(snapshot(bench.project)) == as_git_sees(after)


@given(edits, edits, edits)
def test_the_next_run_sees_the_project_whatever_happened_to_it_and_to_the_copy(setup, run, mine):
    with scenario(setup, run) as (bench, _, _):
        perform(bench.project, mine)
        assert seen_by_a_run(bench) == in_full(bench.project)


@given(texts, texts)
def test_all_hunks_give_the_new_text_and_none_the_old(old, new):
    diff = LineDiff.between(old, new)
    assert (diff.with_hunks(()), diff.with_hunks(range(99))) == (old, new)


@settings(max_examples=8)
@given(st.integers(), st.sampled_from([20, 200, 10**9]), st.sampled_from([0, 4000]))
def test_a_long_diff_is_exact_and_small_even_when_lines_repeat(seed, distinct, inserted):
    chance = random.Random(seed)
    old = [b"%d\n" % chance.randrange(distinct) for _ in range(12_000)]
    new = list(old)
    for place in chance.sample(range(len(old)), 100):
        new[place] = b"edited %d\n" % place
    new[5000:5000] = [b"new %d\n" % number for number in range(inserted)]
    diff = LineDiff.between(b"".join(old), b"".join(new))
    assert diff.with_hunks(range(9999)) == b"".join(new)
    assert diff.counts == (100 + inserted, 100)


@given(st.text(alphabet="ab./\0", max_size=8))
def test_a_plain_path_stays_below_its_folder(path):
    assert not is_plain_path(path) or os.path.normpath(os.path.join("/top", path)) == f"/top/{path}"
