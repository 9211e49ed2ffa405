"""The kept copies of dependency folders."""

import os
import shutil
import subprocess
import sys

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from helse_desktop.base.errors import InputError
from helse_desktop.files import changed_files, dependency_copies
from helse_desktop.files.change_set import ChangeSet
from helse_desktop.files.dependency_copies import Filling
from helse_desktop.files.own_paths import Pending
from helse_desktop.files.relocating import relocated
from tests.files.bench import Bench
from tests.support.folders import snapshot, write

PACKAGES = {"node_modules/a/index.js": "a", "node_modules/a/lib/x.js": "x", "node_modules/b/index.js": "b"}
NOTHING_PENDING = Pending(ChangeSet(None, ()))
PLACES = st.sampled_from(["a", "b", "c", "a/lib", "b/lib", "a/index.js", "b/index.js", "a/lib/x.js", "."])
DEEDS = st.builds(
    str.format,
    st.sampled_from(
        [
            "rm -rf {0}",
            "mv {0} {1}",
            "mv {0} t; mv {1} {0}; mv t {1}",
            "mkdir -p {0}; echo new > {0}/index.js",
            "test -L {0} || (cp -p {0} t && echo -n z > {0} && touch -r t {0}; rm t)",
            "rm -r {0}; ln -s {1} {0}",
            "rm -r {0}; ln {1} {0}",
            "chmod 750 {0}",
        ]
    ),
    PLACES,
    PLACES,
)


@pytest.fixture(params=["find", "scan"])
def each_search(request, monkeypatch):
    """Both ways of finding what has changed."""
    if request.param == "find":
        monkeypatch.setattr(changed_files, "_FEW_ENTRIES", 0)


def shell(folder, line):
    subprocess.run(["sh", "-c", f"cd node_modules || exit; {line}"], cwd=folder, capture_output=True, check=False)


@settings(max_examples=20, suppress_health_check=list(HealthCheck), deadline=None)
@given(st.lists(st.tuples(st.sampled_from(["copy", "project", "follow", "next run"]), DEEDS), max_size=8))
def test_the_next_run_gets_the_real_folder_whatever_happened_to_either(each_search, tmp_path_factory, steps):
    bench = Bench(tmp_path_factory.mktemp("bench"))
    bench.write(PACKAGES)
    copy = bench.stages.acquire(bench.project)
    for step, deed in [*steps, ("next run", "")]:
        if step == "follow":
            copy.follow(NOTHING_PENDING, tidy=False)
        elif step == "next run":
            copy.release()
            copy = bench.stages.acquire(bench.project)
            assert (snapshot(copy.root), copy.notices) == (snapshot(bench.project), [])
        else:
            shell(copy.root if step == "copy" else bench.project, deed)
    copy.release()


@pytest.mark.parametrize(
    "mischief",
    [
        "rm -r a; ln -s {outside} a",
        "cd ..; rm -r node_modules; ln -s {outside} node_modules",
        "rm a/index.js; ln {outside}/precious a/index.js",
        "mkfifo a/pipe; echo poison > a/lib/x.js; chmod 000 a/lib a .",
    ],
)
def test_what_a_run_left_there_never_leads_outside_or_reaches_the_next_run(bench, mischief, each_search):
    bench.write(PACKAGES)
    outside = snapshot(bench.outside)
    assert bench.run(lambda root: shell(root, mischief.format(outside=bench.outside))) == {}
    bench.write({"node_modules/a/index.js": "newer", "node_modules/a/precious": "new"})
    assert (bench.staged(), snapshot(bench.outside)) == (snapshot(bench.project), outside)


def test_only_what_changed_is_copied_again(bench, each_search):
    def times(root):
        seen.append({path: (root / path).stat().st_ctime_ns for path in PACKAGES})

    seen = []
    bench.write(PACKAGES)
    bench.run(times)
    bench.write({"node_modules/a/index.js": "A"})
    bench.run(times)
    assert [path for path in PACKAGES if seen[0][path] != seen[1][path]] == ["node_modules/a/index.js"]


def test_a_copy_that_outlives_its_runs_keeps_their_writes_and_follows_the_real_folder(bench):
    bench.write(PACKAGES)
    copy = bench.stages.acquire(bench.project)
    shell(copy.root, "mkdir c; echo c > c/index.js; echo patched > b/index.js")
    shell(bench.project, "rm -r a/lib; echo newer > a/index.js; mkdir d; echo d > d/index.js")
    copy.follow(NOTHING_PENDING, tidy=True)
    seen = {path.parent.name: path.read_text() for path in copy.root.rglob("*.js")}
    assert seen == {"a": "newer\n", "b": "patched\n", "c": "c\n", "d": "d\n"}
    copy.release()


@pytest.mark.parametrize(
    ("move", "held"),
    [
        ("mv data/a node_modules/a/lib/", {"data/a"}),
        ("mv data node_modules/", {"data/a", "data/b"}),
        ("cp data/a node_modules/x; rm data/a", {"data/a"}),
        ("mv data/a node_modules/a/index.js; echo other > data/a", {"data/a"}),
        ("mv data/a node_modules/x; mv data/b data/a", {"data/a", "data/b"}),
        ("rm -r node_modules; mv data node_modules", {"data/a", "data/b"}),
        ("mkdir -p web/node_modules; mv data/a web/node_modules/", {"data/a"}),
        ("rm data/a; echo cache > node_modules/cache", set()),
    ],
)
def test_a_file_that_a_run_moved_there_is_not_lost_by_an_apply(bench, move, held):
    bench.write({**PACKAGES, "data/a": "first", "data/b": "second", "junk": "junk"})
    bench.run(f"{move}; rm junk")
    assert bench.held_back == held
    assert ("into a dependency folder" in bench.notices) == bool(held)
    bench.apply()
    assert not (bench.project / "junk").exists()
    assert {path: bench.text(path) for path in held} == {p: {"data/a": "first", "data/b": "second"}[p] for p in held}


@pytest.mark.parametrize(
    ("deed", "is_said"),
    [("mkdir c", True), ("mkdir c; rm -r a; mv c a", True), ("mkdir .vite a/__pycache__; touch .vite/x", False)],
)
def test_an_install_is_said_not_to_last_and_a_cache_is_not_mentioned(bench, deed, is_said):
    bench.write(PACKAGES)
    bench.run(lambda root: shell(root, deed))
    assert ("what is installed in node_modules. Runs that build on this one" in bench.notices) == is_said


def test_a_folder_that_is_too_large_is_left_to_be_attached_read_only(bench, monkeypatch):
    monkeypatch.setattr(dependency_copies, "MAX_COPIED_BYTES", 2)
    bench.write(PACKAGES)
    copy = bench.stages.acquire(bench.project)
    assert (copy.dependencies, copy.copies, os.listdir(copy.root / "node_modules")) == (("node_modules",), {}, [])
    assert copy.notices[0].startswith("node_modules is read-only in the sandbox, because it holds 3 ")
    copy.release()


def test_with_no_room_for_a_copy_host_is_refused_rather_than_given_the_real_folder(bench, monkeypatch):
    bench.write(PACKAGES)
    usage = shutil.disk_usage(bench.project)._replace(free=4)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: usage)
    with pytest.raises(InputError, match="node_modules cannot be copied for the run, because it holds 3 "):
        bench.stages.acquire(bench.project, filling=Filling.RELOCATED)


def test_scripts_name_the_copy_only_for_a_level_that_sees_it_where_it_lies(bench):
    script = f"#!{bench.project}/.venv/bin/python\n"
    bench.write({".venv/pyvenv.cfg": "", ".venv/bin/pip": script})
    for filling in (Filling.COPIED, Filling.RELOCATED, Filling.COPIED):
        copy = bench.stages.acquire(bench.project, filling=filling)
        place = copy.root if filling is Filling.RELOCATED else bench.project
        assert f"{place}/.venv/bin/python" in (copy.root / ".venv/bin/pip").read_text()
        copy.release()


def test_a_relocated_script_runs_from_a_path_with_spaces(tmp_path):
    project, root = tmp_path / "app", tmp_path / "a copy"
    project.mkdir()
    (tmp_path / "link").symlink_to(project)
    write(root, {".venv/bin/tool": ""})
    (root / ".venv/bin/python").symlink_to(os.path.realpath(sys.executable))
    script = f"#!{tmp_path}/link/.venv/bin/python\nprint('{project}/src', '{project}2')\n"
    (tool := root / ".venv/bin/tool").write_bytes(relocated(script.encode(), project, ".venv", root))
    tool.chmod(0o755)
    assert subprocess.check_output([tool], text=True) == f"{root}/src {project}2\n"
