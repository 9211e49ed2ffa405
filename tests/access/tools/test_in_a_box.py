"""Code in a box calls what its run was granted, and nothing else."""

import asyncio
import json
import subprocess
import sys

import pytest

import helse_desktop
from helse_desktop.access.credentials.definition import Secret
from helse_desktop.access.tools import box_rpc as box_door
from helse_desktop.base.errors import InputError
from helse_desktop.model.events import CallStatus, Status, ToolCall
from helse_desktop.runs.plan import Request
from tests.support.attached import NOTES, known
from tests.support.databases import PASSWORD, many_rows
from tests.support.running import eventually, printed, result_of

SCRIPT = """
import helse, os, subprocess, sys
print(helse.query("shop", "SELECT name FROM customers WHERE id = 1").to_dicts())
print(subprocess.check_output("helse database query shop 'SELECT id, total FROM orders ORDER BY 1'", shell=True, text=True), end="")
print(helse.http_request("GET", sys.argv[1]).text)
for refused in (lambda: helse.query("payroll", "SELECT 1"), lambda: helse.fetch_url(sys.argv[1])):
    try:
        refused()
    except helse.ToolError as error:
        print(error)
print(dict(os.environ), file=sys.stderr)
"""


async def test_a_script_queries_and_requests_with_no_credential(run, level, service, postgresql, sqlite, add_shop, web):
    await add_shop(postgresql)
    await add_shop(sqlite, "payroll")

    result = await run(SCRIPT, level=level, database="Shop", tool="http_request", allow_host=web.entry, args=[web.url])

    assert result.stdout.splitlines() == [
        "[{'name': 'Åse'}]",
        *("id,total", "1,12.5", "2,3.25"),
        "hello",
        'There is no database "payroll" here. Choose from: shop.',
        'There is no tool "fetch_url" here. Choose from: http_request, query_database, database_schema.',
    ], result.stderr
    assert "HELSE_TOOL_DOOR" in result.stderr and PASSWORD not in result.stderr and postgresql.url not in result.stderr
    assert [(each.port, each.allowed) for each in result.connections] == [(web.port, True)]
    assert [(call.tool, call.status) for call in result.tool_calls] == [
        *[("query_database", "ok")] * 2,
        ("http_request", "ok"),
        ("query_database", "failed"),
        ("fetch_url", "failed"),
    ]
    assert (await service.history.get(result.id)).tool_calls == result.tool_calls


async def test_csv_holds_no_formula_in_a_box_or_outside_and_says_what_was_changed(run, jail, helse, sqlite, add_shop):
    await add_shop(sqlite)
    sql = """SELECT '=1+1' AS "@a", -5 AS b, '-1.5e3' AS c, '-1+1' AS d, 'a' || char(13) || '=1' AS e, CAST(x'e9' AS text) AS f"""
    inside = await run('helse database query shop "$1"', args=[sql], level=jail, language="bash", database="shop")
    outside = await asyncio.to_thread(helse, "database", "query", "shop", sql, "--csv", stdin=b"")
    assert inside.stdout == outside.stdout.decode() == """'@a,b,c,d,e,f\n'=1+1,-5,-1.5e3,'-1+1,"a\r=1",é\n"""
    for said in (inside.stderr, outside.stderr.decode()):
        assert "apostrophe" in said and "not UTF-8" in said
    result = await run(
        "import helse, sys; print(helse.query('shop', sys.argv[1])[0][0])", args=[sql], level=jail, database="shop"
    )
    assert result.stdout == "=1+1\n" and "not UTF-8" in result.stderr


async def test_on_host_a_web_tool_still_obeys_the_gateway_and_the_script_keeps_its_direct_network(run, web):
    code = "import helse, os, sys\nprint(os.environ.get('HELSE_GATEWAY_PORT'))\nhelse.fetch_url(sys.argv[1])"
    result = await run(code, level="host", tool="fetch_url", args=[web.url])
    assert result.stdout == "None\n" and "is not allowed" in result.stderr and web.seen == []
    assert [each.allowed for each in result.connections] == [False]


async def test_one_attached_tool_can_be_granted_alone(run, jail, service):
    await service.tools.setup.save_server(known("notes", [sys.executable, NOTES], "add", "erase"))
    code = """helse tool list; helse tool call notes__add '{"a": 2, "b": 3}' --json; helse tool call notes__erase"""
    result = await run(code, level=jail, language="bash", tool="notes__add")
    assert (result.stdout, result.exit_code) == ('notes__add\n{"result": 5}\n', 1)
    assert result.stderr.startswith('helse: There is no tool "notes__erase"')


async def test_large_results_reach_many_threads_whole(run, jail, sqlite, add_shop, caplog):
    await add_shop(sqlite)
    code = f"""
import helse, concurrent.futures
ask = lambda n: sum(len(text) for text, in helse.query("shop", f"SELECT hex(zeroblob({{n}})) {many_rows(3)}"))
print(list(concurrent.futures.ThreadPoolExecutor(2).map(ask, range(100, 700, 100))))
"""
    result = await run(code, level=jail, database="shop")
    assert result.stdout == f"{list(range(200_000, 1_400_000, 200_000))}\n" and caplog.records == []


async def test_stop_ends_a_query_under_way(run, jail, postgresql, add_shop):
    await add_shop(postgresql, timeout_s=150)
    live = await run.start("import helse\nhelse.query('shop', 'SELECT pg_sleep(140)')", level=jail, database="shop")
    await eventually(lambda: any("FETCH" in each for each in postgresql.active()))

    live.stop()
    result = await live.wait()

    assert (result.status, result.tool_calls[0].detail) == (Status.STOPPED, "Cancelled.")
    seen = [event.status async for batch in live.follow() for event in batch if isinstance(event, ToolCall)]
    assert seen == [CallStatus.RUNNING, CallStatus.FAILED]
    await eventually(lambda: not postgresql.active())


async def test_the_door_answers_only_its_own_run_and_outlasts_bad_requests(run, service, sqlite, add_shop, monkeypatch):
    await add_shop(sqlite)
    await service.secrets.save(Secret("KEY"), "key-5c1d7e", launch_only=True)
    monkeypatch.setattr(box_door, "MAX_CALLS", 1)
    code = f"import helse, os\nprint(os.environ['HELSE_TOOL_DOOR'])\ninput()\nhelse.query('shop', f\"SELECT '{{os.environ['KEY']}}' {many_rows(4)}\")\nhelse.schema('shop')"
    live = await run.start(code, level="host", database="shop", env_secret="KEY")
    port, token = (await printed(live, "\n")).strip().split(":")

    async def send(text):
        reader, writer = await asyncio.open_connection("127.0.0.1", int(port))
        writer.write(text.encode() + b"\n")
        answer = await reader.read()
        writer.close()
        return answer

    assert await send("0" * len(token) + '{"list": true}') == b""
    for nonsense in ("", "[1]", '{"call": 1, "arguments": []}', "[" * 100_000):
        assert "not a request" in json.loads(await send(token + nonsense))["error"]
    await live.write(b"\n")
    result = await live.wait()

    assert (
        "UserWarning: The result was cut after 1,000 rows" in result.stderr
        and "may call tools 1 times" in result.stderr
    )
    assert result.tool_calls[0].summary.startswith("shop SELECT '[redacted KEY]'")


async def test_a_grant_is_widened_access_and_a_project_cannot_give_itself_one(service, project, sqlite, add_shop):
    await add_shop(sqlite)

    async def plan(trust=False, **options):
        return await service.prepare(
            Request("import helse", project=project, options={"level": "host", **options}, trust_project=trust)
        )

    closed, granted = await plan(), await plan(database="shop", tool="fetch_url")
    assert len({closed.digest, granted.digest, (await plan(database="shop")).digest}) == 3
    assert granted.access[1:] == [
        "Can read the database shop",
        "Can call the tool fetch_url, which runs outside the sandbox",
    ]
    assert "only with --database or --tool" in closed.notices[-1] and not closed.audit.needs.packages

    (project / ".env").write_text("HELSE_DATABASES=shop\nHELSE_TOOLS=fetch_url\n")
    untrusted = await plan()
    assert (untrusted.digest, untrusted.granted, len(untrusted.settings.untrusted)) == (closed.digest, None, 2)
    assert (await plan(trust=True)).digest == granted.digest

    for options, words in (
        ({"database": "shp"}, "Choose from: shop"),
        ({"tool": "fetch"}, "Choose from: fetch_url"),
        ({"tool": "query_database"}, "--database"),
        ({"tool": "web_search"}, "No search provider"),
    ):
        with pytest.raises(InputError, match=words):
            await plan(**options)


async def test_in_a_session_a_grant_lasts_for_its_own_command(service, jail, sqlite, add_shop):
    await add_shop(sqlite)
    await service.workspaces.create("notes")

    async def command(code, **options):
        plan = await service.prepare(
            Request(code, workspace="notes", options={"language": "bash", "level": jail, **options})
        )
        return await result_of(service, plan.request, keeps_box=True)

    ask = "helse database query shop 'SELECT 7 AS n'"
    first = await command(
        f"""{ask}; echo "HELSE_TOOL_DOOR=$HELSE_TOOL_DOOR $(command -v helse) tool list" > again.sh""", database="shop"
    )
    second = await command("bash again.sh")
    third = await command(ask, database="shop")

    assert first.stdout == third.stdout == "n\n7\n", third.stderr
    assert second.stdout == "" and "the run that granted these tools has ended" in second.stderr


async def test_the_audit_foresees_a_request_through_the_client(service):
    code = "import helse\nhelse.fetch_url('https://a.own.test/')\nhelse.http_request('POST', 'https://b.own.test/', body='x')"
    assert list((await service.audit(Request(code))).needs.hosts) == ["a.own.test", "b.own.test"]


async def test_the_python_api_grants_and_history_shows_the_calls(helse, project, jail, sqlite, add_shop):
    await add_shop(sqlite)
    code = "import helse\nprint(helse.query('shop', 'SELECT count(*) FROM orders')[0][0])"
    result = await asyncio.to_thread(helse_desktop.run, code, project=project, level=jail, database=["shop"])
    assert result.stdout == "2\n" and result.to_json()["tool_calls"][0]["detail"] == "1 row"
    assert "ok query_database shop SELECT count(*) FROM orders -> 1 row" in helse("show", "last").stdout


def test_a_run_with_no_grant_has_no_client_and_loads_no_tool(project):
    program = (
        "import sys, helse_desktop\n"
        "result = helse_desktop.run('import helse', level='host')\n"
        "print(result.stderr.splitlines()[-1], result.remedies, [name for name in sys.modules if name.startswith('helse_desktop.access.tools')])"
    )
    assert (
        subprocess.check_output([sys.executable, "-c", program], cwd=project, text=True)
        == "ModuleNotFoundError: No module named 'helse' () []\n"
    )
