"""`--on-conflict merge`: both sets of edits arrive or nothing is written, git agrees, and undo is exact."""

import subprocess

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from helse_desktop.base.errors import ConflictError
from helse_desktop.files.merging import Picks
from helse_desktop.files.selection import Resolution
from helse_desktop.files.text_merge import CannotMergeError, Pick, merge_text
from tests.files.bench import act, age, identities, in_full
from tests.files.test_files_in_use import CREATE, sql
from tests.support.folders import snapshot

BASE = "".join(f"line {number} é\n" for number in range(30))
MINE, RUN = BASE.replace("line 2 é", "mine ü"), BASE.replace("line 25 é\n", "run ß\nmore\n")
BOTH = MINE.replace("line 25 é\n", "run ß\nmore\n")
FORMS = {
    "plain": lambda text: text.encode(),
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "cr": lambda text: text.replace("\n", "\r").encode(),
    "bom": lambda text: text.encode("utf-8-sig"),
    "utf-16": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "utf-16-be": lambda text: f"\ufeff{text}".encode("utf-16-be"),
    "utf-32": lambda text: text.encode("utf-32"),
    "cp1252": lambda text: text.encode("cp1252"),
    "no last newline": lambda text: text[:-1].encode(),
}


def merge(bench, *paths, **options):
    return bench.apply(*paths, on_conflict=Resolution.MERGE, **options)


@pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)
def test_a_file_keeps_its_form_or_takes_the_one_that_a_side_gave_it(form):
    plain = FORMS["plain"]
    assert merge_text(form(BASE), form(MINE), form(RUN)).data() == form(BOTH)
    assert merge_text(plain(BASE), form(MINE), plain(RUN)).data() == form(BOTH)
    assert merge_text(plain(BASE), plain(MINE), form(RUN)).data() == form(BOTH)
    assert merge_text(form(BASE), form(MINE), plain(RUN)).data() == plain(BOTH)


@pytest.mark.parametrize("encoding", ["shift_jis", "cp1251", "gbk"])
def test_an_encoding_that_cannot_be_told_passes_through_and_is_never_mixed(encoding):
    base = "\n".join(["Юля", "1", "2", "3", "Жди"])
    mine, run = base.replace("Юля", "Щит"), base.replace("Жди", "Шли")
    merged = merge_text(*(text.encode(encoding) for text in (base, mine, run)))
    assert merged.data() == mine.replace("Жди", "Шли").encode(encoding)
    ascii_edit = base.replace("2", "two").encode(encoding)
    assert merge_text(base.encode(encoding), ascii_edit, run.encode()).data() == run.replace("2", "two").encode()
    with pytest.raises(CannotMergeError, match="different encodings"):
        merge_text(base.encode(encoding), base.replace("2", "Фиш").encode(encoding), run.encode())


def test_mixed_line_ends_stay_mixed():
    assert merge_text(b"a\r\nb\nc\r\nd\n", b"A\r\nb\nc\r\nd\n", b"a\r\nb\nc\r\nD\n").data() == b"A\r\nb\nc\r\nD\n"


def test_the_same_insertion_among_repeated_lines_is_made_once():
    base = b"top\n\n" + b"x\n" * 5 + b"\nend\n"
    longer = base.replace(b"x\n", b"x\nx\n", 1)
    merged = merge_text(base, longer.replace(b"top", b"mine"), longer.replace(b"end", b"run"))
    assert merged.data() == longer.replace(b"top", b"mine").replace(b"end", b"run")


line_edits = st.dictionaries(
    st.integers(0, 24), st.sampled_from(["delete", "change", "change differently", "insert"]), max_size=5
)


def edited(edits, end):
    """Every line is unique, so there is only one way to read the edits."""
    words = {"delete": [], "change": ["changed"], "change differently": ["other", "more"], "insert": ["new", "line"]}
    return "".join(f"{word} {n}{end}" for n in range(25) for word in words.get(edits.get(n), ["line"])).encode()


@settings(max_examples=150, deadline=None, derandomize=True)
@given(line_edits, line_edits, line_edits, st.sampled_from(["\n", "\r\n"]), st.booleans())
def test_it_merges_as_git_does(tmp_path_factory, mine, run, shared, end, lacks_last_end):
    folder = tmp_path_factory.getbasetemp() / "git-merge-file"
    folder.mkdir(exist_ok=True)
    texts = {"base": edited({}, end), "mine": edited(shared | mine, end), "run": edited(shared | run, end)}
    texts = {name: text.rstrip() if lacks_last_end else text for name, text in texts.items()}
    for name, text in texts.items():
        (folder / name).write_bytes(text)

    def by_git(*options):
        return subprocess.run(["git", "merge-file", "-p", *options, "mine", "base", "run"], cwd=folder, stdout=-1)

    merged = merge_text(*texts.values())
    assert len(merged.overlaps) == by_git("--diff3").returncode
    for pick, option in ((Pick.MINE, "--ours"), (Pick.RUN, "--theirs")):
        assert merged.data([pick] * len(merged.overlaps)) == by_git(option).stdout


texts = st.lists(st.sampled_from([b"x\n", b"y\n", b"\n", b"}\n", b"crlf\r\n", b"end"]), max_size=14).map(b"".join)


@settings(max_examples=300, deadline=None, derandomize=True)
@given(texts, texts, texts)
def test_with_any_text_an_untouched_side_adds_nothing_and_the_sides_are_equals(base, one, other):
    assert merge_text(base, base, one).data() == merge_text(base, one, base).data() == one
    assert merge_text(base, one, one).data() == one
    base, one, other = (text.replace(b"\r", b"") for text in (base, one, other))
    if base:
        merged, swapped = merge_text(base, one, other), merge_text(base, other, one)
        assert merged.data([Pick.MINE] * len(merged.overlaps)) == swapped.data([Pick.RUN] * len(swapped.overlaps))


@pytest.mark.parametrize(
    ("run", "mine", "files"),
    [
        ({"a": RUN}, {"a": MINE}, {"a": BOTH}),
        ({"a": RUN}, {"a": BOTH}, {"a": BOTH}),
        ("mv a b", {"a": MINE}, {"b": MINE}),
        ("mkdir d; mv a d/b; echo end >> d/b", {"a": MINE}, {"d/b": MINE + "end\n"}),
        ("mv a b; echo end >> b", "mv a b; sed -i 1d b", {"b": BASE.partition("\n")[2] + "end\n"}),
        ("cp a a.bak; echo end >> a", {"a": MINE}, {"a": MINE + "end\n", "a.bak": BASE}),
        ({"new": "x\n"}, {"new": "x\r\n"}, {"a": BASE, "new": "x\r\n"}),
    ],
)
def test_both_sets_of_edits_arrive_and_undo_is_exact(bench, run, mine, files):
    bench.write({"a": BASE})
    bench.run(run)
    act(bench.project, mine)
    age(bench.project)
    before = in_full(bench.project)
    with pytest.raises(ConflictError, match="--on-conflict merge, keep-mine"):
        bench.apply()
    for _ in range(2):
        assert merge(bench) == "applied"
        assert {path: (bench.project / path).read_bytes().decode() for path in identities(bench.project)} == files
        assert bench.undo() == "pending"
        assert in_full(bench.project) == before


def test_a_merged_file_is_dated_now_and_one_that_only_moves_stays_the_same_file(bench):
    bench.write({"a": BASE, "photo": b"\0old"})
    bench.run("echo end >> a; mv photo moved; chmod +x a")
    act(bench.project, "sed -i 1d a; chmod 640 a; printf '\\0mine' > photo")
    age(bench.project)
    before, inodes = in_full(bench.project), identities(bench.project)
    merge(bench)
    after = in_full(bench.project)
    assert after["a"].date > before["a"].date and after["a"].attributes == before["a"].attributes
    assert (bench.project / "a").stat().st_mode & 0o777 == 0o751
    assert (after["moved"][:5], identities(bench.project)["moved"]) == (before["photo"][:5], inodes["photo"])


@pytest.mark.parametrize(
    ("run", "mine", "reason"),
    [
        ({"a": BASE.replace("line 2 é", "other")}, {"a": MINE}, "overlap in 1 place"),
        ({"a": BASE.replace("line 3 é", "next to it")}, {"a": MINE}, "overlap in 1 place"),
        ({"new": "run\n"}, {"new": "mine\n"}, "overlap in 1 place"),
        ("rm a", {"a": MINE}, "The run deleted it and you changed it"),
        ({"a": RUN}, "rm a", "You deleted or moved it"),
        ({"a": RUN}, "cp a b; rm a", "You deleted or moved it"),
        ({"a": RUN}, "mkdir -p .github/workflows; mv a .github/workflows/a", "You deleted or moved it"),
        ({"a": RUN}, "rm a; ln -s c a", "one version is a link"),
        ({"a": b"\0\1" + RUN.encode()}, {"a": MINE}, "A binary file"),
        ({"a": "%PDF-1.4\n" + BASE}, {"a": BASE + "end\n"}, "A binary file"),
        ({"a": "x\n" * 400_001}, {"a": MINE}, "400,000 lines"),
        ("mv a b", {"a": MINE, "b": "another\n"}, "a file here that the run never saw"),
        (sql("INSERT INTO t VALUES (2)"), sql("INSERT INTO t VALUES (3)"), "A database cannot be merged"),
    ],
)
def test_what_cannot_be_merged_says_why_and_nothing_is_written(bench, run, mine, reason):
    bench.write({"a": BASE, "c": BASE + "c\n"})
    sql(CREATE.format("DELETE"))(bench.project)
    bench.run(lambda root: (act(root, run), act(root, "echo end >> c")))
    act(bench.project, mine)
    act(bench.project, "sed -i 1d c")
    before = in_full(bench.project)
    with pytest.raises(ConflictError, match=reason) as refusal:
        merge(bench)
    assert "c" not in refusal.value.paths and "merge" not in refusal.value.fix
    assert in_full(bench.project) == before


@pytest.mark.parametrize(("move", "path"), [("mv src/a a", "a"), ("mv src lib", "lib/a")])
@pytest.mark.parametrize("mine", [BASE, MINE], ids=["as it was", "edited"])
def test_a_merge_follows_a_file_that_the_person_has_moved(bench, move, path, mine):
    bench.write({"src/a": BASE})
    bench.run({"src/a": RUN})
    (bench.project / "src/a").write_text(mine)
    act(bench.project, move)
    before = snapshot(bench.project)
    with pytest.raises(ConflictError, match=f"moved to {path} since") as refusal:
        bench.apply()
    assert "merge" in refusal.value.fix
    merge(bench)
    assert (bench.project / path).read_text() == (BOTH if mine == MINE else RUN)
    assert snapshot(bench.project).keys() == before.keys()
    bench.undo()
    assert snapshot(bench.project) == before


def test_a_later_hunk_does_not_take_back_the_edits_that_an_earlier_one_was_merged_with(bench):
    bench.write({"a": BASE})
    bench.run({"a": RUN.replace("line 12 é", "twelve")})
    bench.write({"a": MINE})
    before = snapshot(bench.project)
    assert (merge(bench, hunks={"a": [2]}), bench.text("a")) == ("partly_applied", BOTH)
    with pytest.raises(ConflictError):
        bench.apply()
    assert (merge(bench), bench.text("a")) == ("applied", BOTH.replace("line 12 é", "twelve"))
    bench.undo()
    assert snapshot(bench.project) == before


def test_picks_settle_overlaps_but_only_those_that_were_seen(bench):
    bench.write({"a": "1\n-\n2\n-\n3"})
    bench.run({"a": "r1\n-\nr2\n-\nr3"})
    bench.write({"a": "m1\n-\nm2\n-\nm3"})
    picks = {"a": Picks(bench.store.merge_of(bench.id, "a").mine.content, [Pick.MINE, Pick.RUN, Pick.BOTH])}
    merge(bench, picks=picks)
    assert bench.text("a") == "m1\n-\nr2\n-\nm3\nr3"
    bench.undo()
    bench.write({"a": "m1\n-\nlater\n-\nm3"})
    with pytest.raises(ConflictError, match="edited again"):
        merge(bench, picks=picks)
