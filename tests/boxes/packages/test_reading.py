"""What is asked for, and the person's settings, as people really write them."""

import codecs
import contextlib
import os
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from helse_desktop.base.errors import InputError
from helse_desktop.boxes.packages.inline import read_inline_metadata
from helse_desktop.boxes.packages.local_sources import LocalSources
from helse_desktop.boxes.packages.npm_sources import npm_sources
from helse_desktop.boxes.packages.pip_sources import pip_settings, pip_sources
from helse_desktop.boxes.packages.requirements import by_installer, python_requirement
from helse_desktop.boxes.packages.requirements_file import read_requirements
from helse_desktop.model.languages import Installer, Language
from helse_desktop.runs.plan import Request

BLOCK = '# /// script\n# requires-python = ">=3.8"\n# dependencies = [\n#   "tiny>=1",\n#\n#   "rich",\n# ]\n# ///\n'
FILE = "# for the report\npandas==2.2.3  # pinned\n\nrich[jupyter] >=13,\\\n  <14\ntomli; python_version < '3.11'\n"
PACKAGES = ["pandas==2.2.3", "rich[jupyter] >=13, <14", "tomli; python_version < '3.11'"]


def read(project, text, **options):
    (project / "requirements.txt").write_text(text)
    return read_requirements(project, **options)


def test_spelling_and_order_do_not_make_another_set():
    one = by_installer(["Scikit_Learn >= 1", "rich[Jupyter]", "npm:left-pad@1"], Language.BASH)

    assert one == by_installer(["npm:left-pad@1", "rich[jupyter]", "scikit-learn>=1", "RICH[jupyter]"], Language.PYTHON)
    assert one == {Installer.PIP: ("rich[jupyter]", "scikit-learn>=1"), Installer.NPM: ("left-pad@1",)}


@pytest.mark.parametrize("language", [Language.PYTHON, Language.TYPESCRIPT])
@pytest.mark.parametrize(
    "text",
    ["--index-url=x", "a b", "../a", "/etc", "a/b", "a.tgz", "a @ file:///a", "a@file:..", "http://h/a", "a\nb", ""],
)
def test_options_paths_and_nonsense_are_no_packages(text, language):
    with pytest.raises(InputError):
        by_installer([text], language)


@given(st.text("ab1-_.[]<>=!~;@:/, '\"\\\n", max_size=20))
def test_a_requirement_is_refused_or_has_one_stable_spelling(text):
    with contextlib.suppress(InputError):
        spelled = python_requirement(text)
        assert spelled[0].isalnum()
        assert by_installer([spelled], Language.PYTHON) == {Installer.PIP: (spelled,)}


@pytest.mark.parametrize(
    "code",
    [BLOCK, f"#!/usr/bin/env python\n{BLOCK}# a comment\nprint()", BLOCK.replace("\n", "  \n"), BLOCK.rstrip("\n")],
)
def test_a_script_declares_its_packages(code):
    assert read_inline_metadata(code).dependencies == ("tiny>=1", "rich")


@pytest.mark.parametrize("code", [BLOCK.removesuffix("# ///\n"), BLOCK.replace("script", "other"), f"x = 1 {BLOCK}"])
def test_what_is_not_a_closed_block_is_only_a_comment(code):
    assert read_inline_metadata(code).dependencies == ()


@pytest.mark.parametrize(
    ("code", "words"),
    [
        ("\n" + BLOCK.replace('"rich",', "rich"), "line 7"),
        (BLOCK.replace('"rich"', "1"), "not a list of strings"),
        (BLOCK.replace("rich", "--pre"), "not a Python package"),
        (BLOCK + "\n" + BLOCK, "second"),
    ],
)
def test_a_broken_block_says_what_is_wrong(code, words):
    with pytest.raises(InputError, match=words):
        read_inline_metadata(code)


@given(st.lists(st.sampled_from([*BLOCK.split("\n"), "# dependencies = 1", "x", "# [a]"]) | st.text(max_size=8)))
def test_any_comment_is_read_or_refused(lines):
    with contextlib.suppress(InputError):
        assert set(read_inline_metadata("\n".join(lines)).dependencies) <= {"tiny>=1", "rich"}


async def test_declared_packages_are_access_that_a_person_approves(service, project):
    (project / "requirements.txt").write_text("pandas\n")
    request = {"project": project, "options": {"level": "host", "with": ["rich"]}}

    plan = await service.prepare(Request(BLOCK + "print(1)", **request))
    with_file = await service.prepare(Request(BLOCK + "print(1)", requirements=True, **request))

    assert plan.access[1:] == ["Installs the package rich", "Installs the package tiny>=1"]
    assert with_file.access[-1] == "Installs the package pandas"
    assert with_file.digest != plan.digest


async def test_a_script_that_needs_another_python_is_told_so(service):
    fits, newer = (
        Request(BLOCK.replace("3.8", version) + "print(1)", options={"level": "host"}) for version in ("3.8", "4")
    )

    assert (await service.prepare(fits)).notices == ()
    assert (await service.prepare(newer)).notices[0].startswith("The script asks for Python >=4, and Host has 3.")


@pytest.mark.parametrize(
    "data",
    [
        FILE.encode(),
        codecs.BOM_UTF8 + FILE.replace("\n", "\r\n").encode(),
        FILE.replace("\n", "\r\n").encode("utf-16"),
        FILE.replace("\n", " \t\n").rstrip().encode("utf-16-be"),
        FILE.replace("report", "café").encode("cp1252"),
    ],
)
def test_a_requirements_file_reads_the_same_however_it_was_saved(project, data):
    (project / "Requirements.TXT").write_bytes(data)

    assert read_requirements(project).packages == PACKAGES


def test_includes_are_followed_inside_the_project_even_in_a_circle(project):
    (project / "needs").mkdir()
    (project / "needs/base.txt").write_text("numpy\n-r ../requirements.txt\n--requirement=more.txt\n")
    (project / "needs/more.txt").write_text("scipy\nnumpy\n")

    assert read(project, "-r needs/base.txt\nrich\n").packages == ["numpy", "scipy", "rich"]


@pytest.mark.parametrize(
    "name", ["../outside.txt", "link.txt", ".env", "missing.txt", "pipe", "http://h.invalid/r", "."]
)
def test_an_include_never_reads_what_a_run_could_not(project, name):
    for path in (project.parent / "outside.txt", project / ".env"):
        path.write_text("hunter2\n")
    (project / "link.txt").symlink_to("../outside.txt")
    os.mkfifo(project / "pipe")

    with pytest.raises(InputError, match=r"Line 1 of requirements\.txt"):
        read(project, f"-r {name}\n")


@pytest.mark.parametrize("line", ["-i {}", "--extra-index-url={}", "-f{}", "--find-links '{}'"])
def test_a_project_cannot_choose_an_index_but_may_repeat_the_persons(project, line):
    text = line.format("https://index.invalid/simple") + "\ntiny\n"

    with pytest.raises(InputError, match="a project cannot choose that"):
        read(project, text)
    assert read(project, text, own_sources=["https://index.invalid/simple/"]).packages == ["tiny"]


def test_paths_addresses_and_options_are_left_out_with_a_word(project):
    lines = ["-e .", "./lib", "a @ https://me:hunter2@h.invalid/a.whl", "git+https://h.invalid/b", "--trusted-host h"]

    found = read(project, "\n".join([*lines, "tiny==1 \\\n  --hash=sha256:00"]))

    assert found.packages == ["tiny==1"]
    assert [notice.split(" of ")[0] for notice in found.notices[:5]] == [f"Line {number}" for number in range(1, 6)]
    assert "hashes" in found.notices[5]
    assert "hunter2" not in str(found.notices)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("a\n\npandas = 2\n", "Line 3 .* not a Python package"),
        ("\0\1\2\0\0\0\0", "binary"),
        ("#" * 3_000_000, "too large"),
        ("".join(f"p{number}\n" for number in range(1001)), "more than 1,000"),
    ],
    ids=["syntax", "binary", "large", "many"],
)
def test_a_bad_requirements_file_says_why(project, text, words):
    with pytest.raises(InputError, match=words):
        read(project, text)


@given(text=st.text("ab1-ref=<# \\\n./:", max_size=40))
def test_whatever_a_file_holds_only_plain_packages_come_out(tmp_path_factory, text):
    with contextlib.suppress(InputError):
        for package in read(tmp_path_factory.mktemp("project"), text).packages:
            assert package[0].isalnum()
            assert "/" not in package


def test_pip_settings_follow_pips_order_and_leave_out_where_to_install(tmp_path):
    text = "[global]\nindex_url = http://a\nuser = true\ntimeout = 5\nretries = 1\n[install]\ntimeout = 7\nfind-links =\n /x\n /y"
    (tmp_path / ".config/pip").mkdir(parents=True)
    (tmp_path / ".config/pip/pip.conf").write_bytes(text.replace("\n", "\r\n").encode("utf-16"))

    settings = pip_settings({"HOME": str(tmp_path), "PIP_RETRIES": "9", "PIP_TARGET": "/t"})

    assert [settings[name] for name in ("index-url", "timeout", "retries", "find-links")] == [
        "http://a",
        "7",
        "9",
        "/x\n/y",
    ]
    assert not {"user", "target"} & settings.keys()


def test_broken_pip_settings_are_named_without_repeating_them(tmp_path):
    (tmp_path / "pip.conf").write_text("[global]\nhunter2\n")

    with pytest.raises(InputError, match="Line 2 of your pip settings") as raised:
        pip_settings({"PIP_CONFIG_FILE": str(tmp_path / "pip.conf")})
    assert "hunter2" not in str(raised.value)


def test_only_the_accounts_of_named_indexes_and_registries_are_taken(tmp_path):
    (tmp_path / ".netrc").write_text(
        "machine a.invalid login me password wanted\nmachine b.invalid login me password other"
    )
    (tmp_path / ".npmrc").write_text(
        "; mine\n@own:registry = https://a.invalid/npm/\n//a.invalid/:_authToken=${TOKEN}\n"
        "//a.invalid.example/:_authToken=other\n//b.invalid/:_authToken=other\nprefix=/other\n"
    )
    environ = {"HOME": str(tmp_path), "PATH": "", "TOKEN": "wanted"}
    environ |= {"PIP_CONFIG_FILE": os.devnull, "PIP_INDEX_URL": "https://a.invalid/simple"}

    for sources in (pip_sources(environ), npm_sources(environ)):
        assert "wanted" in str(sources.settings)
        assert "other" not in str(sources.settings)
        assert "wanted" in sources.secret_values()


def test_a_local_source_gives_out_only_the_archives_that_it_links_to(tmp_path):
    (tmp_path / "simple/a").mkdir(parents=True)
    for name in ("a-1.whl", "diary.txt", "other.whl", "index.html"):
        (tmp_path / name).write_text("private")
    (tmp_path / "simple/a/index.html").write_text("<a href='../../a-1.whl#sha256=0'></a><a href=../../diary.txt></a>")
    local = LocalSources({"index-url": (tmp_path / "simple").as_uri()}, {})

    archive, diary = (link.removeprefix(local.prefix) for link in re.findall('href="(.*?)"', local.find("0/a/")))

    assert archive.endswith("/a-1.whl#sha256=0")
    assert local.find(archive) == tmp_path / "a-1.whl"
    assert [local.find(path) for path in (diary, "0/../", "0/%2e%2e/other.whl", "0/", "1/a/")] == [None] * 5
