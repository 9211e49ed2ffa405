"""What the runner decides, whatever the level."""

import asyncio
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from helse_desktop.model.events import Notice, Output, Status, Stream
from helse_desktop.runs.approval import APPROVED_AHEAD, ApprovalNeededError
from helse_desktop.runs.plan import Request
from helse_desktop.runs.transcript import KEPT_BYTES, Transcript, split_at_character


@pytest.mark.parametrize(
    "change", [{"code": "print(2)"}, {"args": ("other",)}, {"options": {"level": "host", "timeout": 61}}]
)
async def test_an_approval_holds_only_for_the_code_and_policy_that_were_shown(service, project, change):
    request = Request("print(1)", project=project, options={"level": "host"})
    approval, changed = APPROVED_AHEAD.of(await service.prepare(request)), replace(request, **change)
    with pytest.raises(ApprovalNeededError, match="changed since"):
        await service.start(changed, approval)
    result = await (await service.start(changed, approval.denied("No."))).wait()
    assert (result.status, result.stdout) == (Status.REFUSED, "")
    assert (await service.history.get(result.id)).status is Status.REFUSED


async def test_runs_of_one_project_at_once_do_not_see_each_other(run, jail):
    code = "import os, sys, time; open(sys.argv[1], 'w').close(); time.sleep(0.3); print(os.listdir())"
    results = await asyncio.gather(*(run(code, level=jail, args=[name]) for name in "abcd"))
    assert [result.stdout for result in results] == [f"['{name}']\n" for name in "abcd"]


async def test_a_dynamic_import_outside_the_list_fails_while_a_librarys_own_imports_work(run, level):
    code = "import json\nprint(json.dumps(1))\n__import__('sock' + chr(101) + 't')"
    result = await run(code, level=level, allow_imports="json", validation=False)
    assert (result.status, result.stdout) == (Status.FAILED, "1\n")
    assert "socket is not among the allowed imports" in result.stderr


async def test_a_missing_module_offers_its_package(run, jail):
    result = await run("import bs4", level=jail)
    assert [remedy.options for remedy in result.remedies] == [{"with": ["beautifulsoup4"]}]


async def test_a_change_that_the_audit_did_not_foresee_is_pointed_out(run, jail):
    result = await run(
        "import sqlite3\ngetattr(sqlite3, dir(sqlite3)[dir(sqlite3).index('connect')])('x.db').execute('create table t(a)')",
        level=jail,
    )
    assert "x.db" in result.unforeseen[0]


@given(st.lists(st.one_of(st.binary(max_size=4), st.text(max_size=3).map(str.encode))).map(b"".join), st.integers(1, 5))
def test_chunks_decode_one_by_one_as_the_whole_does(data, size):
    text, rest = "", b""
    for start in range(0, len(data), size):
        whole, rest = split_at_character(rest + data[start : start + size])
        text += whole.decode(errors="replace")
    assert text + rest.decode(errors="replace") == data.decode(errors="replace")


def test_a_flood_on_stdout_does_not_push_the_error_out_of_history():
    transcript = Transcript()
    transcript.add(Output(Stream.STDOUT, b"a" * KEPT_BYTES))
    transcript.add(Output(Stream.STDERR, b"the error"))
    for letter in (b"b", b"c"):
        transcript.add(Output(Stream.STDOUT, letter * KEPT_BYTES))
    assert transcript.events() == [
        Output(Stream.STDOUT, b"a" * KEPT_BYTES),
        Output(Stream.STDERR, b"the error"),
        Notice("512 kB of stdout was cut here."),
        Output(Stream.STDOUT, b"c" * KEPT_BYTES),
    ]
