import io
import os
import tarfile

import pytest
from hypothesis import given
from hypothesis import strategies as st

from helse_desktop.base.home import Home
from helse_desktop.boxes.images import context as context_module
from helse_desktop.boxes.images.dockerfile import DockerfileError, parse_dockerfile
from helse_desktop.boxes.images.dockerignore import DockerIgnore, split_path
from helse_desktop.boxes.images.recipes import context_in, find_project_dockerfile
from helse_desktop.files.exclusions import Exclusions


@pytest.fixture
def select(project, helse_home):
    def select_for(sources, *files):
        for name in files:
            (project / name).parent.mkdir(parents=True, exist_ok=True)
            (project / name).write_text(name)
        dockerfile = parse_dockerfile(f"FROM base\nCOPY {sources} /to/\n", project / "sandbox.Dockerfile")
        return context_in(project, dockerfile, Exclusions(project, Home.under(helse_home).folders))

    return select_for


@pytest.mark.parametrize(
    ("rules", "ignored", "kept"),
    [
        ("*.log", "a.log", "sub/a.log"),
        ("**/*.log", "a.log sub/deep/a.log", "a.txt"),
        ("/data/", "data data/a/b", "sub/data database"),
        ("data/**", "data/a data/a/b", "data"),
        ("a/**/z", "a/z a/b/c/z/file", "a/b"),
        ("*\n!src\nsrc/*.tmp", "other src/a.tmp", "src src/a.py"),
        ("  tmp?  \n# notes\n.", "tmp1", "tmp notes"),
        ("[^a]*", "b", "a"),
    ],
)
def test_dockerignore_follows_dockers_rules(rules, ignored, kept):
    ignore = DockerIgnore(rules)
    assert [path for path in (ignored + " " + kept).split() if ignore.ignores(split_path(path))] == ignored.split()


NAMES = st.sampled_from(["a", "b"])
RULE = st.tuples(st.sampled_from(["", "!"]), st.lists(NAMES | st.sampled_from(["*", "**"]), min_size=1, max_size=4))


@given(st.lists(RULE, max_size=4), st.lists(NAMES, min_size=2, max_size=5))
def test_a_folder_is_passed_over_only_when_all_in_it_is_ignored(rules, path):
    ignore = DockerIgnore("\n".join(mark + "/".join(parts) for mark, parts in rules))
    for depth in range(1, len(path)):
        folder = tuple(path[:depth])
        if ignore.ignores(folder) and not ignore.makes_exception_below(folder):
            assert ignore.ignores(tuple(path))


@given(st.lists(st.sampled_from(["..", ".", "", "a"])))
def test_no_path_leads_out_of_the_context(parts):
    assert set(split_path("/".join(parts))) <= {"a"}


def test_only_what_is_copied_is_sent(select):
    context = select("requirements*.txt ./lib/", "requirements.txt", "requirements-dev.txt", "lib/a/b.py", "data.csv")
    assert context.files == ("lib/a/b.py", "requirements-dev.txt", "requirements.txt")


def test_nothing_private_is_sent_whatever_dockerignore_says(select, project):
    (project / ".dockerignore").write_bytes("data\r\n!data/small.csv\r\n!.env\r\n!**/*.pem\r\n".encode("utf-16"))
    (project / ".helseignore").write_text("payroll/\n")
    os.mkfifo(project / "pipe")
    private = (".env", "app/.env.local", "tls/server.pem", "id_ed25519", ".git/config", "payroll/may.csv")
    context = select(".", "app/main.py", "data/big.csv", "data/small.csv", *private)
    assert context.files == (".helseignore", "app/main.py", "data/small.csv")


def test_a_dockerfiles_own_ignore_file_comes_first(select, project):
    (project / ".dockerignore").write_text("a")
    (project / "sandbox.Dockerfile.dockerignore").write_text("b")
    assert select("?", "a", "b").files == ("a",)


def test_a_link_brings_its_target_but_never_from_outside(select, project, tmp_path):
    (tmp_path / "outside").write_text("not the project's")
    (project / "current").symlink_to("versions/2")
    assert select("current/a.txt", "versions/2/a.txt", "versions/2/b.txt").files == ("current", "versions/2/a.txt")
    for name, target in (("absolute", tmp_path / "outside"), ("relative", "../outside"), ("loop", "loop")):
        (project / name).symlink_to(target)
        with pytest.raises(DockerfileError, match="is not in the project"):
            select(name)
    archive = io.BytesIO()
    select(".").pack(archive, "FROM base", lambda: None)
    assert b"not the project's" not in archive.getvalue()
    with tarfile.open(fileobj=archive) as tar:
        assert tar.getmember("relative").issym()


@pytest.mark.parametrize(
    ("source", "words"),
    [
        ("missing.txt", "is not in the project"),
        ("a.log/inside", "is not in the project"),
        ("a.log", "`.dockerignore` leaves out"),
        (".env", "never puts into a build"),
        ("harmless", "never puts into a build"),
    ],
)
def test_a_file_that_cannot_be_copied_is_explained_before_any_build(select, project, source, words):
    (project / ".dockerignore").write_text("*.log")
    (project / "harmless").symlink_to(".env")
    with pytest.raises(DockerfileError, match=f"line 2: it copies {source}, which.*{words}"):
        select(source, "a.log", ".env")


def test_too_much_is_refused_before_it_is_read(select, project, monkeypatch):
    with (project / "huge").open("wb") as sparse:
        sparse.truncate(3 << 30)
    with pytest.raises(DockerfileError, match="more than 2 GB"):
        select("huge")
    monkeypatch.setattr(context_module, "MAX_FILES", 2)
    with pytest.raises(DockerfileError, match="more than 2 files"):
        select("many", "many/a", "many/b")


def test_the_digest_follows_content_names_and_the_executable_bit_but_not_times(select, project):
    digests = [select("lib", "lib/a").digest()]
    os.utime(project / "lib/a", (0, 0))
    assert select("lib", "unrelated").digest() == digests[0]
    for change in (lambda path: path.write_text("lib/b"), lambda path: path.chmod(0o755), os.unlink):
        change(project / "lib/a")
        digests.append(select("lib").digest())
    assert len(set(digests)) == 4
    assert select("lib", "lib/c").pack(io.BytesIO(), "", lambda: None) == select("lib").digest()


def test_the_dockerfile_is_found_in_any_letter_case(project):
    assert find_project_dockerfile(project) is None
    (project / "Sandbox.dockerfile").touch()
    assert find_project_dockerfile(project).samefile(project / "Sandbox.dockerfile")
