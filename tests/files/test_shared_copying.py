"""A first copy that other processes help with."""

import threading
import time

import psutil
import pytest

from helse_desktop.base import spreading
from helse_desktop.base.threads import AbandonedError
from helse_desktop.files import copier, folder_copy
from helse_desktop.files.dependency_copies import Filling
from helse_desktop.files.kept_copy import KeptCopy
from tests.files.bench import act, age, identities, in_full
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
    monkeypatch.setattr(copier, "_BYTES_FOR_A_PROCESS", 1_000_000)
    monkeypatch.setattr(folder_copy, "_MANY_FILES", 0)


def test_the_copy_is_as_the_project_and_every_original_is_kept(bench):
    bench.write(FILES)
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
    bench.write(FILES)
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


@pytest.mark.parametrize("filling", [Filling.COPIED, Filling.SENT])
def test_a_dependency_folder_is_whole_and_is_then_only_mended(bench, filling):
    def copy_and(deed):
        copy = bench.stages.acquire(bench.project, filling=filling)
        seen = snapshot(copy.root), identities(copy.root)
        act(copy.root, deed)
        copy.release()
        return seen

    packages = {f"node_modules/p{number % 30}/lib{number % 4}/{number}.js": str(number) for number in range(120)}
    bench.write({**packages, "node_modules/list": "1", "node_modules/p3/a.secret": "1", ".helseignore": "*.secret"})
    expected = snapshot(bench.project)
    if filling is Filling.SENT:
        del expected["node_modules/p3/a.secret"]
    first, files = copy_and("echo spoilt > node_modules/p1/lib1/1.js; rm -r node_modules/p29")
    second, files_later = copy_and("true")
    assert first == second == expected
    assert all(files[path] == files_later[path] for path in packages if "/p1/" not in path and "/p29/" not in path)
