"""A first copy that other processes help with."""

import threading
import time

import psutil
import pytest

from helse_desktop.base import spreading
from helse_desktop.base.threads import AbandonedError
from helse_desktop.files import copier
from helse_desktop.files.kept_copy import KeptCopy
from tests.files.bench import act, age, in_full
from tests.support.folders import snapshot, write

FILES = {f"folder{number % 3}/{number}.txt": f"line {number}\n" * number for number in range(120)}


@pytest.fixture(autouse=True)
def shared(bench, monkeypatch):
    """The caller's own thread waits until another process has copied something."""
    take = spreading._Crew._take

    def take_later(crew):
        while threading.current_thread() is threading.main_thread() and len(crew._jobs) == crew._count:
            time.sleep(0.001)
        return take(crew)

    monkeypatch.setattr(spreading._Crew, "_take", take_later)
    monkeypatch.setattr(spreading, "spare_processors", lambda: 2)
    monkeypatch.setattr(copier, "_BATCH_BYTES", 100_000)
    monkeypatch.setattr(copier, "_LARGE_BYTES", 1000)
    bench.write(FILES)


def test_the_copy_is_as_the_project_and_every_original_is_kept(bench):
    act(bench.project, "ln folder0/3.txt twin; ln -s twin link; chmod 751 folder1/1.txt")
    age(bench.project)
    project, seen = in_full(bench.project), {}

    def look_and_overwrite_both(root):
        seen.update(in_full(root))
        write(root, dict.fromkeys(FILES, "the run's"))
        bench.write(dict.fromkeys(FILES, "mine"))

    bench.run(look_and_overwrite_both)
    assert seen | {".": project["."]} == project
    before = bench.store.load(bench.id)[0].before
    assert {path: bench.store.blobs.read(before[path].content).decode() for path in FILES} == FILES


def test_stopping_leaves_no_process_and_no_file_that_is_not_known(bench):
    stop, children = threading.Event(), psutil.Process().children()
    copying = bench.home.cache.glob

    def progress(_files):
        if any(copying("stages/*/copy/*/*")):
            stop.set()

    with pytest.raises(AbandonedError):
        bench.stages.acquire(bench.project, cancel=stop, progress=progress)
    assert set(psutil.Process().children()) <= set(children)
    (slot,) = {path.parent for path in copying("stages/*/copy")}
    assert (kept := KeptCopy(slot, None)).load()
    assert snapshot(slot / "copy").keys() == kept.copied.keys() < snapshot(bench.project).keys()
    assert bench.staged() == snapshot(bench.project)
