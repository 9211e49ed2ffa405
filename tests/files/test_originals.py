"""The "before" side of a file that both the run and the person changed."""

import errno
import os
import random

import pytest

from helse_desktop.base.errors import HelseError
from helse_desktop.files import copier, kept_copy, originals
from helse_desktop.files.originals import Originals
from tests.support.folders import write

TEXTS = {f"{number}.txt": f"line of {number}\n" * 20_000 for number in range(12)}


def stored_size(bench):
    return next(bench.home.cache.glob("stages/*/originals")).stat().st_size


def befores(bench, names):
    bench.run(lambda root: (write(root, dict.fromkeys(names, "the run's")), bench.write(dict.fromkeys(names, "mine"))))
    return {
        path: bench.store.blobs.read(e.content).decode() for path, e in bench.store.load(bench.id)[0].before.items()
    }


@pytest.mark.parametrize("seed", range(5))
def test_each_file_is_found_in_any_order_whatever_is_left_of_another_pass(tmp_path, monkeypatch, seed):
    monkeypatch.setattr(originals, "_BLOCK_BYTES", 500)
    monkeypatch.setattr(originals, "_WORTH_COMPRESSING_BYTES", 0)
    chance, store, files, passes = random.Random(seed), Originals(tmp_path / "originals"), [], []
    for _ in range(4):
        sizes = chance.choices(range(500), k=30)
        added = [chance.choice([chance.randbytes(size), bytes([size % 256]) * size, b""]) for size in sizes]
        files += zip(store.add(added), added, strict=True)
        passes.append(store.path.stat().st_size)
        with store.path.open("ab") as file:
            file.write(chance.randbytes(chance.randrange(20)))
    for order in (files, chance.sample(files, len(files))):
        assert [store.read(place, len(data)) for place, data in order] == [data for _, data in order]
    with store.path.open("r+b") as file:
        for offset in chance.sample(range(passes[0]), 200):
            os.pwrite(file.fileno(), chance.randbytes(1), offset)
    store = Originals(store.path)
    intact = [store.read(place, len(data)) == data for place, data in files]
    assert all(intact[30:]) and not all(intact[:30])


def test_text_is_kept_compressed_and_survives_compacting(bench, monkeypatch):
    bench.write(TEXTS)
    bench.run("true")
    assert stored_size(bench) < sum(map(len, TEXTS.values())) / 2
    with next(bench.home.cache.glob("stages/*/originals")).open("ab") as file:
        file.truncate(10 << 20)
    monkeypatch.setattr(kept_copy, "_SLACK_BYTES", 0)
    bench.write({"new": "1"})
    assert befores(bench, TEXTS) == TEXTS
    assert stored_size(bench) < 2 << 20


def test_files_whose_originals_could_not_be_written_are_copied_again(bench, monkeypatch):
    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    bench.write(TEXTS)
    with monkeypatch.context() as patch:
        patch.setattr(copier, "_CLOCK_TICK_NS", 0)  # as if they were written long ago
        patch.setattr(Originals, "add", full)
        with pytest.raises(HelseError, match="No space"):
            bench.run("true")
    assert befores(bench, TEXTS) == TEXTS


def test_a_file_that_is_edited_just_after_it_was_cloned_is_known_as_the_clone_has_it(bench, monkeypatch):
    def clone_and_edit(source, target):
        """ext4 has no clones."""
        os.pwrite(target, os.pread(source, 100, 0), 0)
        bench.write({"a": "edited"})
        return True

    bench.write({"a": "cloned"})
    monkeypatch.setattr(copier, "_share_blocks", clone_and_edit)
    assert befores(bench, ["a"]) == {"a": "cloned"}
