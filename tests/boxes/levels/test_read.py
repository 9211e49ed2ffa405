"""`--read`: another file or folder at its own path, read-only, without its left-out files."""

import os
import socket
from pathlib import PureWindowsPath

import pytest
from hypothesis import given
from hypothesis import strategies as st

from helse_desktop.base.errors import InputError
from helse_desktop.boxes.places import place_of
from helse_desktop.files.read_survey import LeftOut
from helse_desktop.files.survey import ProjectLimits
from helse_desktop.model.events import Status
from helse_desktop.runs.plan import Request
from tests.support.running import Runner, printed, result_of


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    (folder := tmp_path / "home").mkdir()
    monkeypatch.setenv("HOME", str(folder))
    return folder


def fill(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    return folder


def shown_of(top, *others, limits=None):
    survey = LeftOut(top, (), others).survey(None, limits or ProjectLimits(), lambda _: None)
    return {path for path in survey.files if not (top / path).is_dir()}


async def test_a_folder_and_a_file_are_at_their_own_paths_and_never_change(run, home, tmp_path, isolated_level):
    data = fill(tmp_path / "my, data", {"a.csv": "1\n", "deep/b.csv": "2\n", ".env": "KEY", "deep/tls.key": "KEY"})
    fill(home, {"Downloads/x.csv": "3\n", "Downloads/other.csv": "KEY"})
    (home / "Downloads/x.csv").chmod(0o600)
    (data / "notes").symlink_to(".env")
    (home / "latest.csv").symlink_to("Downloads/x.csv")
    code = """cat '../my, data'/{a,deep/b}.csv ~/Downloads/x.csv ~/latest.csv; grep -Rs KEY '../my, data' ~
        for file in '../my, data'/{a,new}.csv ~/Downloads/x.csv; do echo x >>"$file" || echo refused; done"""
    result = await run(code, level=isolated_level, language="bash", read=[str(data), "~/latest.csv"])
    assert result.stdout.split() == ["1", "2", "3", "3", *["refused"] * 3], result.message + result.stderr
    assert (data / "a.csv").read_text() == "1\n"
    assert not result.changes


async def test_the_project_stays_a_copy_inside_a_folder_that_is_read(service, tmp_path, isolated_level):
    top = fill(tmp_path / "top", {"data/big.bin": "x" * (3 << 20), "app/a.txt": "a\n", "app/.env": "KEY"})
    code = "wc -c <../data/big.bin; ls -A; echo b >b.txt; sleep 0.3"
    result = await Runner(service, top / "app")(code, level=isolated_level, language="bash", read=[str(top)], disk=1)
    assert (result.status, result.stdout.split()) == (Status.OK, [str(3 << 20), "a.txt"]), result.message
    assert [change.path for change in result.changes] == ["b.txt"]


async def test_a_link_that_leaves_the_project_works_once_it_is_read(run, project, tmp_path, local_level):
    (project / "data").symlink_to(fill(tmp_path / "elsewhere", {"a.csv": "1\n"}))
    result = await run("cat data/a.csv", level=local_level, language="bash", read=[str(project / "data")])
    assert (result.stdout, result.policy.read) == ("1\n", (str(tmp_path / "elsewhere"),))


async def test_no_socket_is_reachable_even_if_it_comes_later(run, tmp_path, monkeypatch, local_isolated_level):
    monkeypatch.chdir(data := fill(tmp_path / "data", {"a.csv": ""}))  # A socket's path must be short.
    code = "echo ready; read; ls -A ../data"
    with socket.socket(socket.AF_UNIX) as early, socket.socket(socket.AF_UNIX) as late:
        early.bind("early.sock")
        live = await run.start(code, level=local_isolated_level, language="bash", read=[str(data)])
        await printed(live, "ready")
        late.bind("late.sock")
        fill(data, {"late.key": "KEY"})
        await live.write(b"\n")
        assert (await live.wait()).stdout.split() == ["ready", "a.csv"]


@pytest.mark.parametrize("level", ["bwrap"], indirect=True)
async def test_a_kept_box_never_shows_old_content(service, project, tmp_path, level):
    file = tmp_path / "a.csv"
    options = {"level": level, "language": "bash", "read": [str(file)]}
    await service.workspaces.create("notes")
    for text in ("one", "two, longer"):
        file.write_text(text)
        request = Request(f"cat {file}", project=project, options=options, workspace="notes", keeps_box=True)
        assert (await result_of(service, request)).stdout == text


async def test_what_would_open_too_much_is_refused(service, project, home, tmp_path, helse_home):
    fill(home, {".ssh/config": "", ".cargo/credentials.toml": "", "dotfiles/aws/config": ""})
    fill(project, {".env": "", ".helseignore": "private/\n", "private/a.txt": ""})
    (home / ".aws").symlink_to("dotfiles/aws")
    (tmp_path / "innocent").symlink_to(home)
    (tmp_path / "key").symlink_to(project / ".env")
    os.mkfifo(tmp_path / "pipe")
    refused = {
        "home folder": ["~", "/", tmp_path, tmp_path / "innocent", "~/dotfiles/.."],
        "processes, devices or sockets": ["/proc/self", "/sys", "/dev/null", "/run"],
        "Helse's own": [helse_home, helse_home / "state"],
        "system files": ["/etc", "/usr"],
        "does not exist": [tmp_path / "typo"],
        "neither a file nor a folder": [tmp_path / "pipe"],
        "always left out": [
            *("~/.ssh", "~/.ssh/config", "~/.cargo/credentials.toml", "~/dotfiles/aws"),
            *(project / ".env", tmp_path / "key", project / "private/a.txt"),
        ],
    }
    for reason, paths in refused.items():
        for path in paths:
            with pytest.raises(InputError, match=reason):
                await service.prepare(Request("print(1)", project=project, options={"read": [str(path)]}))


def test_a_key_is_left_out_under_every_name(home, tmp_path):
    names = ["a.csv", "config/local", "id_rsa", "ssh/config", ".git/config", "old.git/HEAD", "old.git/objects/a"]
    more = {"old.git/refs/a": "", "app/.helseignore": "*.db\n", "app/users.db": "", "b.db": "", "c.log": ""}
    top = fill(tmp_path / "top", {**dict.fromkeys(names, ""), **more})
    fill(tmp_path, {".helseignore": "top/*.log\n"})
    (top / ".env").symlink_to("config/local")
    (top / "copy.txt").hardlink_to(top / "id_rsa")
    (home / ".ssh").symlink_to(top / "ssh")
    assert shown_of(top, home) == {"a.csv", "app/.helseignore", "b.db"}


def test_a_folder_that_is_too_large_is_refused_whole(tmp_path):
    with pytest.raises(InputError, match="too large to copy for --read"):
        shown_of(fill(tmp_path / "top", {"a": "123"}), limits=ProjectLimits(max_bytes=2))


@given(st.lists(st.text("ab .é", min_size=1).filter(lambda name: name.strip(".")), min_size=1))
def test_a_windows_path_is_shown_under_its_drive(names):
    assert place_of(PureWindowsPath("C:/", *names)) == "/".join(["/c", *names])


def test_it_is_asked_about_and_is_relative_to_where_the_person_is(helse, tmp_path):
    fill(tmp_path / "data", {"a.csv": "1\n"})
    command = ("--level", "bwrap", "--read", "../data", "--", "cat", "../data/a.csv")
    refused = helse("exec", *command)
    assert (refused.returncode != 0, refused.stdout) == (True, "")
    assert f"Can read {tmp_path}/data" in refused.stderr
    allowed = helse("exec", "--yes", *command)
    assert allowed.stdout == "1\n"
    assert "blocked" not in allowed.stderr
