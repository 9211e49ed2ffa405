import os

import pytest
from hypothesis import given
from hypothesis import strategies as st

from helse_desktop.base.errors import InputError
from helse_desktop.files.confined_paths import confined
from helse_desktop.files.tree import Tree
from helse_desktop.mcp_server.replies import MAX_CHARACTERS
from helse_desktop.mcp_server.texts import lines_from, replaced


@pytest.mark.parametrize("workspace", [None, "lab"])
async def test_no_path_leaves_the_folder_not_even_through_a_link(connect, service, tmp_path, workspace):
    (outside := tmp_path / "outside").mkdir()
    (outside / "private").write_text("private words")
    if workspace:
        await service.workspaces.create(workspace)
    agent = await connect(workspace=workspace)
    await agent.shell(
        f"mkdir d; echo in > d/f; ln -s {outside} out; ln -s {outside}/private file; ln -s ../.. d/up; ln -s d near; ln -s loop loop; mkfifo pipe"
    )

    for path in (
        "../x",
        "d/../../x",
        f"{outside}/private",
        "~/x",
        "out/private",
        "out/new",
        "file",
        "d/up/x",
        "near/up",
    ):
        for tool, more in (
            ("read_file", {}),
            ("list_files", {}),
            ("write_file", {"content": "x"}),
            ("edit_file", {"old": "p", "new": "x"}),
        ):
            assert "leads outside" in await agent.error(tool, path=path, **more)
    assert "loop of links" in await agent.error("read_file", path="loop")
    assert "is not a file" in await agent.error("read_file", path="pipe")
    assert await agent.text("search_files", pattern="private|in") == "d/f:1:in"
    assert "private" not in await agent.text("list_files")
    assert [(path.name, path.read_text()) for path in outside.iterdir()] == [("private", "private words")]
    await agent.text("edit_file", path="near/../near/f", old="in", new="inside")
    assert await agent.text("read_file", path="d/f") == "inside\n"


@pytest.fixture(scope="module")
def maze(tmp_path_factory):
    root = tmp_path_factory.mktemp("maze") / "root"
    (root / "d").mkdir(parents=True)
    for name, target in {
        "up": "..",
        "d/up": "..",
        "top": "/",
        "in": "d",
        "d/in": "../in/up",
        "box": "/project/d",
    }.items():
        (root / name).symlink_to(target)
    return root.resolve()


@given(
    st.lists(
        st.sampled_from(["", ".", "..", "d", "up", "top", "in", "box", "~", "project", "\0", "\ud800", "x" * 300]),
        max_size=7,
    )
)
def test_a_confined_path_is_inside_and_goes_through_no_link(maze, parts):
    try:
        path = confined(Tree(maze), "/".join(parts), ["/project"], "project")
    except InputError:
        return
    assert os.path.realpath(maze / path) == str(maze / path) and ".." not in path.split("/")


async def test_keys_are_not_in_the_copy_and_writing_one_is_held_back(agent, project, service, pending):
    (project / ".env").write_text("TOKEN=the-real-one\n")
    (project / "link").symlink_to(project / ".env")
    for path in (".env", "link", f"{project}/.env"):
        assert "left out of the copy" in await agent.error("read_file", path=path)
    assert await agent.text("search_files", pattern="TOKEN") == "No matches."

    assert "held back" in await agent.text("write_file", path="/project/.github/workflows/a.yml", content="x")
    assert "not among the changes" in await agent.text("write_file", path="node_modules/a.js", content="x")
    assert "applies it" in await agent.text("write_file", path=f"{project}/plain.txt", content="x")
    await service.reviews.apply((await pending()).id)
    assert sorted(path.name for path in project.iterdir()) == [".env", "link", "plain.txt"]


async def test_a_read_only_project_cannot_be_written_by_any_tool(connect, project):
    (project / "a").write_text("a")
    agent = await connect({"mount": "read-only"})
    assert "read-only" in await agent.error("write_file", path="b", content="b")
    assert "read-only" in await agent.error("edit_file", path="a", old="a", new="b")
    assert (await agent.shell("cat a; touch b"))["status"] == "failed"
    assert await agent.text("list_files") == "a  (1 byte)"


async def test_with_no_project_files_still_last_from_call_to_call(connect, project):
    (project / "unseen").touch()
    agent = await connect({"mount": "none"})
    await agent.text("write_file", path="a", content="a")
    await agent.shell("touch b")
    assert (await agent.shell("ls"))["stdout"] == "a\nb\n"


async def test_listing_and_searching(agent, project):
    (project / "src/deep").mkdir(parents=True)
    (project / "src/deep/b.ts").write_bytes("// Total\r\nlet total = 1\r\n".encode("utf-16"))
    (project / "src/a.py").write_text("total = 0\n" + "x" * 5000 + "needle" + "y" * 5000)
    (project / "blob").write_bytes(b"total\0\1\2" * 50)
    (project / os.fsdecode(b"caf\xe9")).write_text("odd name")

    listed = [line.split("  ")[0] for line in (await agent.text("list_files")).split("\n")]
    assert listed == ["src/", "blob", "caf\\xe9", "src/deep/", "src/a.py", "src/deep/b.ts"]
    assert (await agent.text("list_files", path="src", glob="*.{ts,js}")).startswith("src/deep/b.ts  (")
    assert await agent.text("search_files", pattern="(?i)total$") == "src/deep/b.ts:1:// Total"
    assert await agent.text("search_files", pattern="total =", glob="src/*") == "src/a.py:1:total = 0"
    found = await agent.text("search_files", pattern="needle")
    assert "xneedley" in found and len(found) < 400
    assert await agent.text("search_files", pattern="^(x+x+)+z") == "No matches."
    assert "not a usable regular expression" in await agent.error("search_files", pattern="total(")
    assert "neither text nor a small image" in await agent.error("read_file", path="blob")
    assert (await agent.shell("rm caf*"))["changes"][0]["path"] == "caf\ufffd"


async def test_long_answers_are_cut_with_the_way_to_go_on(agent, project):
    (project / "long").write_text("".join(f"line {number}\n" for number in range(1, 20_001)))
    (project / "wide").write_text("w" * 100_000 + "\nnext\n")

    assert (
        await agent.text("read_file", path="long", offset=2, limit=1)
        == "line 3\n[helse: cut after line 3 of 20000. Go on with offset=3.]"
    )
    for tool, arguments in (
        ("read_file", {"path": "long"}),
        ("read_file", {"path": "wide"}),
        ("search_files", {"pattern": "line"}),
    ):
        text = await agent.text(tool, **arguments)
        assert len(text) < MAX_CHARACTERS + 200 and "cut after" in text.split("\n")[-1]
    assert "has 20,000 lines" in await agent.error("read_file", path="long", offset=20_000)


@given(st.text("ab\n", max_size=30), st.integers(1, 4))
def test_reading_page_by_page_gives_the_whole_text(text, limit):
    pages = [
        lines_from(text, offset, limit).split("[helse")[0] for offset in range(0, max(1, len(text.splitlines())), limit)
    ]
    assert "".join(pages) == text


@pytest.mark.parametrize(
    ("encoding", "newline"), [("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("utf-16", "\r\n"), ("cp1252", "\r")]
)
def test_an_edit_keeps_the_files_encoding_and_line_ends(encoding, newline):
    def saved(text):
        return text.replace("\n", newline).encode(encoding)

    assert replaced(saved("é\na\nb\nc"), "f", "a\nb", "\\1\nx\ny", everywhere=False) == (saved("é\n\\1\nx\ny\nc"), 1)


def test_an_edit_leaves_mixed_line_ends_elsewhere_alone():
    assert replaced(b"a\nb\r\nc\r\nd\n", "f", "c", "x", everywhere=False)[0] == b"a\nb\r\nx\r\nd\n"


async def test_an_edit_that_is_not_clear_changes_nothing_and_says_why(agent, project, service):
    (project / "run.sh").write_text("echo  a\necho  a\n")
    (project / "run.sh").chmod(0o755)
    assert "2 times" in await agent.error("edit_file", path="run.sh", old="echo", new="x")
    assert "other spacing" in await agent.error("edit_file", path="run.sh", old="echo a", new="x")
    assert "has no other.sh" in await agent.error("edit_file", path="other.sh", old="a", new="b")
    assert "is a file, so it cannot hold" in await agent.error("write_file", path="run.sh/x", content="")
    assert "is a folder" in await agent.error("write_file", path=".", content="")
    assert await service.history.list() == []

    assert "2 places" in await agent.text("edit_file", path="run.sh", old="  a", new=" b", replace_all=True)
    assert (await agent.shell("./run.sh"))["stdout"] == "b\nb\n"
