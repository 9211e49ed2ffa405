import contextlib
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from helse_desktop.base.errors import InputError
from helse_desktop.boxes.images.dockerfile import KEYWORDS, DockerfileError, parse_dockerfile
from helse_desktop.boxes.images.names import PRESETS, image_name, image_or_preset_name, project_image_name
from helse_desktop.boxes.images.ownership import Stamp
from helse_desktop.boxes.images.recipes import read_dockerfile


def parse(text):
    return parse_dockerfile(text, Path("sandbox.Dockerfile"))


def test_steps_keep_their_first_line_through_continuations_and_comments():
    text = "# About\n\n  from base\nRUN a \\  \n  # why\n\n  && b\nRUN <<-END cat\n\tFROM x\n\tEND\nUSER\tme"
    steps = [(step.line, step.text) for step in parse(text).instructions]
    assert steps == [(3, "FROM base"), (4, "RUN a && b"), (8, "RUN <<-END cat"), (11, "USER me")]


def test_the_escape_character_can_be_changed():
    assert parse("# escape=`\nFROM a\nRUN b `\n c\\\nUSER d").instructions[1].text == "RUN b c\\"


@pytest.mark.parametrize(
    ("steps", "expected"),
    [
        ("COPY --chown=1:1 a b/*.txt /to/", ["a", "b/*.txt"]),
        ('COPY ["my file", "/to"]', ["my file"]),
        ("COPY --from=builder /out /to", []),
        ("ADD https://files.test/a.tgz local.tgz /to/", ["local.tgz"]),
        ("ARG DIR=deps\nENV FILE=$DIR/all.txt\nCOPY ${FILE} /to", ["deps/all.txt"]),
        ("ARG EARLY\nCOPY $EARLY ${UNSET:-other} /to/", ["early.txt", "other"]),
        ("COPY $SET_BY_THE_BASE /to", ["."]),
        ("RUN --mount=type=bind,source=uv.lock,target=/l --mount=type=cache,target=/c true", ["uv.lock"]),
        ("COPY <<EOF /to\nCOPY no /no\nEOF", []),
    ],
)
def test_what_a_build_reads_from_the_project(steps, expected):
    assert [source.pattern for source in parse(f"ARG EARLY=early.txt\nFROM base\n{steps}").sources] == expected


@pytest.mark.parametrize(
    ("step", "feature"),
    [
        ("RUN --mount=type=cache,target=/c pip install x", "RUN --mount"),
        ("COPY --chmod=755 a /a", "COPY --chmod"),
        ("RUN python <<'EOF'\npass\nEOF", "A here-document in RUN"),
        ('RUN echo "a <<EOF b" $((1 << 4)) --mount', None),
        ("COPY --chown=me --from=0 a /a", None),
    ],
)
def test_buildkit_is_asked_for_only_where_it_is_needed(step, feature):
    assert parse(f"# syntax=any/frontend\nFROM base\n{step}").buildkit_use == (feature and (feature, 3))


@pytest.mark.parametrize(
    ("text", "line", "words"),
    [
        ("", 0, "has no FROM"),
        ("\nRUN a\nFROM b", 2, "RUN comes before any FROM"),
        ("FORM a", 1, "Did you mean FROM?"),
        ("FROM a\nRUN b\n  && c", 3, "backslash"),
        ("FROM", 1, "nothing after it"),
        ("FROM a\nCOPY one", 2, "a source and a destination"),
        ("FROM a\nRUN <<EOF\nb", 2, "never ends"),
        ("\x1b[2J a", 1, "\\x1b[2J"),
    ],
)
def test_a_broken_dockerfile_is_refused_with_its_line(text, line, words):
    with pytest.raises(DockerfileError) as caught:
        parse(text)
    assert caught.value.line == line
    assert words in str(caught.value)


FRAGMENTS = [*sorted(KEYWORDS), *" \n\n\\#$[]\"'=", "<<A", "A", "--from", "--mount=", "${A:-", "}", "[]"]


@given(st.lists(st.sampled_from(FRAGMENTS) | st.text(max_size=3)))
def test_any_text_is_either_understood_or_refused(fragments):
    with contextlib.suppress(DockerfileError):
        dockerfile = parse("FROM base\n" + " ".join(fragments))
        assert dockerfile.bases[0] == "base"
        assert all(source.line > 1 for source in dockerfile.sources)
        assert parse(dockerfile.followed_by("LABEL a=b")).instructions[-1].text == "LABEL a=b"


def test_variables_that_double_each_other_do_not_exhaust_memory():
    text = "FROM base\nENV A=xx\n" + "ENV A=$A$A\n" * 200 + "COPY $A /to"
    assert [source.pattern for source in parse(text).sources] == ["."]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-le"])
def test_a_file_saved_on_windows_reads_like_a_clean_one(tmp_path, encoding):
    text = "FROM base\nRUN echo blå \\\n  && true\n"
    (tmp_path / "saved").write_bytes(text.replace("\n", "\r\n").encode(encoding))
    assert read_dockerfile(tmp_path / "saved").instructions == parse(text).instructions


@pytest.mark.parametrize(("content", "words"), [(b"\x89PNG\0\0\0\r" * 9, "binary"), (b"#" * (2 << 20), "too large")])
def test_a_binary_or_enormous_dockerfile_is_refused(tmp_path, content, words):
    (tmp_path / "odd").write_bytes(content)
    with pytest.raises(InputError, match=words):
        read_dockerfile(tmp_path / "odd")


@pytest.mark.parametrize("preset", PRESETS, ids=lambda preset: preset.name)
def test_a_preset_builds_on_any_engine_and_from_no_files(preset):
    dockerfile = read_dockerfile(preset.dockerfile)
    assert (dockerfile.buildkit_use, dockerfile.sources) == (None, [])
    assert image_or_preset_name(f" {preset.name.upper()} ") == preset.image


def test_spellings_of_one_image_are_one_name():
    assert image_name(" docker.io/library/python:latest ") == "python"
    assert image_name("localhost:5000/team/tool:1.0") == "localhost:5000/team/tool:1.0"


@pytest.mark.parametrize("name", ["", "Python", "a b", "a/../../info", "../x", "a?all=1", "a:", "-x", "a" * 500])
def test_what_is_not_an_image_name_never_reaches_the_engine(name):
    with pytest.raises(InputError, match="not the name of an image"):
        image_name(name)


@given(st.text(min_size=1))
def test_any_folder_gives_a_valid_image_name_and_survives_in_a_label(name):
    project = Path("/projects") / name
    stamp = Stamp(project_image_name(project), "0" * 64, project)
    assert image_name(stamp.name) == stamp.name
    label = parse(f"FROM base\n{stamp.instruction}").instructions[1]
    assert Stamp.read(dict(pair.replace('"', "").split("=") for pair in label.arguments.split())) == stamp
