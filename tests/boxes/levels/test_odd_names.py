"""A name from a project stays a name: it never becomes part of a mount option."""

import csv
import os
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from helse_desktop.boxes.docker.container import dependency_place
from helse_desktop.boxes.docker.mount_paths import with_plain_paths
from helse_desktop.model.events import Status
from tests.support.processes import UNDER_GVISOR
from tests.support.running import Runner

NAMES = ["a,b", "a:b", "a\"b'c", "a\nb", "a=b\\ ", os.fsdecode(b"caf\xe9")]
COVERS = Path("/covers")
LOOK = """
import os, sys
for name in sorted(os.listdir()):
    print(os.listdir(name + "/env"), open(name + "/.env").read() if os.path.exists(name + "/.env") else "")
open("made", "w")
"""


@pytest.mark.parametrize("mount", ["review", "read-write"])
async def test_a_project_and_its_folders_may_have_any_name(service, tmp_path, local_isolated_level, mount):
    project = tmp_path / "".join(NAMES[:-1])
    for name in NAMES:
        (project / name / "env").mkdir(parents=True)
        (project / name / "env/pyvenv.cfg").touch()
        (project / name / ".env").write_text("private")
    result = await Runner(service, project)(LOOK, level=local_isolated_level, mount=mount)
    if UNDER_GVISOR and mount == "read-write":
        assert ("is not UTF-8" in result.message, len(os.listdir(project))) == (True, len(NAMES))
        return
    assert (result.status, result.stdout) == (Status.OK, "['pyvenv.cfg'] \n" * len(NAMES)), result.message
    assert [change.path for change in result.changes] == ["made"]


async def test_a_folder_whose_name_reads_as_an_option_shows_only_itself(run, project, tmp_path, local_isolated_level):
    (outside := tmp_path / "outside").mkdir()
    (outside / "private").touch()
    (folder := project / f"x,source={outside}").mkdir(parents=True)
    (folder / "pyvenv.cfg").touch()
    result = await run("find . -type f -printf '%f\\n'", level=local_isolated_level, language="bash")
    assert result.stdout == "pyvenv.cfg\n", result.message


@given(st.lists(st.text("ab,:=\"'\n\r\\ \udce9", min_size=1), min_size=1))
def test_podman_reads_back_the_mounts_that_were_meant(names):
    meant = [{"Type": "bind", "Source": f"/work/{name}", "Target": f"/project/{name}"} for name in names]
    meant.append({"Type": "bind", "Source": "/work/env", "Target": dependency_place(0, names[0])})
    mounts, links = with_plain_paths(meant, COVERS, is_podman=True)
    read = []
    for mount in mounts:
        # As Podman does, join the fields into one option and split it again.
        (fields,) = csv.reader([",".join(f"{key}={value}" for key, value in mount.items()).encode().decode()])
        read.append(dict(field.split("=") for field in fields))
    for wanted, mount in zip(meant, read, strict=False):
        assert links.get(Path(mount["Source"]), mount["Source"]) == wanted["Source"]
        link = COVERS / "targets" / mount["Target"].removeprefix("/run/helse/targets/")
        is_linked = mount["Target"].startswith("/run/helse/targets/")
        assert (links[link] if is_linked else mount["Target"]) == wanted["Target"]


def test_docker_takes_each_path_as_a_field_and_needs_no_links():
    meant = [{"Type": "bind", "Source": "/work/a,b", "Target": "/project/a:b"}]
    assert with_plain_paths(meant, COVERS, is_podman=False) == (meant, {})
