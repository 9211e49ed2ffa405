import typing
import zlib
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from helse_desktop.base.errors import HelseError, InputError
from helse_desktop.model import events
from helse_desktop.model.artifact import Artifact
from helse_desktop.model.changes import Change, ChangeKind, ReviewState
from helse_desktop.model.events import Connection, Output, Status, Stream
from helse_desktop.model.findings import Finding, Severity
from helse_desktop.model.policy import Level, Policy
from helse_desktop.model.results import Remedy
from helse_desktop.runs.history import records
from helse_desktop.runs.history.history import _FEW_RUNS, _page_query
from helse_desktop.runs.history.listing import RunFilter, title_of
from helse_desktop.store.encoding import pack_json, unpack_json
from tests.support.past_runs import past_run, record

AWKWARD = st.text(st.characters() | st.sampled_from("\0\ud83d\ude00\udcff\"'*%_\\ \n\r\x1bßİΣ\uffff"), max_size=30)
EVENTS = st.one_of(
    *(st.builds(kind) for kind in typing.get_args(events.Event) if kind is not events.Usage),
    st.just(events.Usage(1.5, 0.25, 3, 4)),
    st.builds(events.Notice, AWKWARD, st.booleans()),
)


def ids(history, **wanted):
    return [run.id for run in history.page(RunFilter(**wanted))]


@given(text=AWKWARD)
def test_a_run_comes_back_exactly_whatever_its_text(history, text):
    result = past_run(
        "/projects/caf\udce9",
        **dict.fromkeys(("code", "stdout", "stderr", "message", "name", "path"), text),
        args=(text,),
        findings=(Finding("rule", Severity.DANGER, 3, text),),
        changes=(Change(text, ChangeKind.RENAMED, "old", held_back=True),),
        artifacts=(Artifact(text, "image/png", text),),
        connections=(Connection(1, text, 443, False),),
        remedies=(Remedy(text, {"with": ["six"]}),),
        unforeseen=(text,),
        timings_ms={"total": 5},
        policy=Policy(Level.DOCKER, allowed_hosts=("a.example",)),
        review=ReviewState.PENDING,
    )
    history.finish(result, ())
    assert history.get(result.id) == result
    assert history.summary(result.id).project == result.project


@given(log=st.lists(EVENTS, max_size=12))
def test_every_kind_of_event_is_replayed_in_order(history, log):
    result = past_run()
    history.finish(result, log)
    replayed = history.events(result.id)
    assert replayed == log
    assert list(map(repr, replayed)) == list(map(repr, log))


def test_every_kind_of_event_has_a_stored_name():
    assert set(records.EVENT_KINDS.values()) == set(typing.get_args(events.Event))


def test_a_record_with_fields_added_or_missing_still_opens():
    result = past_run()
    stored = unpack_json(zlib.decompress(records.pack_result(result))) | {"from_the_future": 1}
    del stored["cpu_s"]
    assert records.unpack_result(zlib.compress(pack_json(stored))) == result
    log = b'[["later",{}],["output",{"stream":"stdout","size":2,"later":1}]]\nhi'
    assert records.unpack_events(zlib.compress(log)) == [Output(Stream.STDOUT, b"hi")]


def test_a_damaged_record_is_named_and_can_be_deleted(history, database):
    result = record(history)
    with database.write() as connection:
        connection.execute("UPDATE run_records SET result = x'00'")
    with pytest.raises(HelseError, match=f"helse delete {result.id}"):
        history.get(result.id)
    assert history.delete([history.summary(result.id)]) == [result.id]


def test_finishing_keeps_a_runs_place_and_a_pin_set_meanwhile(history):
    first = past_run(status=Status.RUNNING)
    history.begin(first, "owner")
    second = record(history)
    history.set_pinned(first.id, True)
    history.finish(replace(first, status=Status.OK, stdout="finally"), ())
    assert ids(history) == [second.id, first.id]
    assert history.get(first.id).pinned
    assert ids(history, search="finally") == [first.id]


def test_only_the_runs_of_dead_owners_become_interrupted(history):
    dead, alive, done = (past_run(status=Status.RUNNING) for _ in range(3))
    for result, owner in ((dead, "dead"), (alive, "alive"), (done, "dead")):
        history.begin(result, owner)

    def is_alive(owner):
        history.finish(replace(done, status=Status.OK), ())
        return owner == "alive"

    assert history.mark_interrupted(is_alive) == [dead.id]
    assert [history.get(result.id).status for result in (dead, alive, done)] == ["interrupted", "running", "ok"]
    assert "Helse ended" in history.get(dead.id).message


@pytest.mark.parametrize(("wanted", "index"), [("pinned", "runs_pinned"), ("pending", "runs_waiting")])
def test_the_few_pinned_or_waiting_runs_are_found_without_reading_the_rest(database, wanted, index):
    query, parameters = _page_query(RunFilter(**{wanted: True}), None)
    with database.read() as connection:
        [step] = connection.execute(f"EXPLAIN QUERY PLAN {query}", (*parameters, 100))
    assert index in step[-1]


def test_filters_combine(history, project, tmp_path):
    ok = record(history, project, pinned=True).id
    failed = record(history, project, status=Status.FAILED, level=Level.DOCKER, review=ReviewState.PENDING).id
    elsewhere, nowhere = record(history, tmp_path / "other").id, record(history).id
    assert ids(history) == [nowhere, elsewhere, failed, ok]
    assert ids(history, project=project) == [failed, ok]
    assert ids(history, without_project=True) == [nowhere]
    assert ids(history, project=project, level=Level.JAIL, search="print") == [ok]
    assert ids(history, status=Status.FAILED) == ids(history, pending=True) == [failed]
    assert ids(history, pinned=True) == [ok]


@pytest.mark.parametrize("search", ["", "pr", "print"])
def test_pages_neither_skip_nor_repeat_while_runs_arrive(history, search):
    expected = [record(history).id for _ in range(7)][::-1]
    seen, before = [], None
    while page := history.page(RunFilter(search=search), before=before, limit=3):
        seen += [run.id for run in page]
        before = page[-1].number
        record(history)
    assert seen == expected


@pytest.mark.parametrize(
    ("query", "found"),
    [
        ("serRec", True),
        ("user_rec", True),
        ("STRASSE", True),
        ("错误", True),
        ("keyerror rows", True),
        ('"wrote 12 rows"', True),
        ('load("a b")', True),
        ("report.csv", True),
        ("=", True),
        ('"rows wrote"', False),
        ("keyerror missing", False),
        ("rows OR missing", False),
        ("user%", False),
        ("ro*", False),
        ("31m", False),
    ],
)
def test_search_finds_parts_of_words_in_code_output_and_changed_paths(history, query, found):
    result = record(
        history,
        id="00",
        code='user_records = parseUserRecords(load("a b"))',
        stdout="wrote \x1b[31m12\x1b[0m rows to Straße\0错误",
        stderr="KeyError: 'x'",
        changes=(Change("out/report.csv", ChangeKind.ADDED),),
    )
    assert ids(history, search=query) == [result.id] * found


@given(before=AWKWARD, query=AWKWARD, after=AWKWARD)
def test_any_piece_of_a_script_finds_it(history, before, query, after):
    result = record(history, code=before + query + after)
    assert result.id in ids(history, search=query)


@pytest.mark.parametrize("others", [0, _FEW_RUNS])
def test_a_search_in_a_project_finds_the_same_whether_it_is_small_or_not(history, project, tmp_path, others):
    runs = [past_run(folder, code="total = 1") for folder in (project, tmp_path / "other", project)]
    for run in [*runs, *(past_run(project, code="pass") for _ in range(others))]:
        history.finish(run, ())
    assert ids(history, project=project, search="TOTAL") == [runs[2].id, runs[0].id]


def test_a_flood_of_output_is_searched_like_any_other(history):
    flood = "".join(f"row {number}\n" for number in range(30_000))
    first, second, third = (
        record(history, stdout=flood),
        record(history, stdout="row 15000"),
        record(history, stdout=flood.upper()),
    )
    assert ids(history, search='"row 15000"') == [third.id, second.id, first.id]
    assert ids(history, search="row 30001") == []


def test_a_long_query_works_and_a_huge_one_is_refused(history):
    words = " ".join(f"w{number}" for number in range(1500))
    result = record(history, code=words)
    assert ids(history, search=words) == [result.id]
    with pytest.raises(InputError, match="too long"):
        ids(history, search="x" * 20_000)


def test_a_deleted_run_leaves_nothing_in_the_file_after_compacting(history, database):
    gone, kept = record(history, stdout="zebra-crossing" * 10_000), record(history)
    history.finish(replace(gone, stdout="zebra-stripes"), ())
    history.delete([history.summary(gone.id)])
    history.compact()
    with database.write() as connection:
        connection.execute("INSERT INTO run_trigrams (run_trigrams, rank) VALUES ('integrity-check', 1)")
    assert (ids(history, search="zebra"), ids(history, search="print")) == ([], [kept.id])
    assert b"zeb" not in database.path.read_bytes()


def test_a_run_that_was_pinned_since_it_was_seen_is_not_deleted(history):
    seen = history.summary(record(history).id)
    history.set_pinned(seen.id, True)
    assert history.delete([seen]) == []


@pytest.mark.parametrize(
    ("fields", "title"),
    [
        ({"path": "/p/clean.py", "name": "clean.py"}, "clean.py"),
        ({"code": "#!/bin/env python\nimport os\n\n# Rename the photos\nx"}, "Rename the photos"),
        ({"code": '"""Move the reports."""'}, "Move the reports."),
        ({"code": "import this"}, "import this"),
        ({"code": "x" * 200}, "x" * 79 + "…"),
    ],
)
def test_a_run_is_called_by_its_file_or_its_first_telling_line(fields, title):
    assert title_of(past_run(**fields)) == title
