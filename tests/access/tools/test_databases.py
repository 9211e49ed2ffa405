"""Queries on real SQLite, PostgreSQL and MariaDB databases."""

import asyncio
import json
import re
import socket
from pathlib import Path
from types import SimpleNamespace

import pytest

from helse_desktop.access.tools.catalog import VERSION
from helse_desktop.access.tools.databases import reading
from helse_desktop.access.tools.databases.source import DatabaseSource, PasswordError
from helse_desktop.base.errors import HelseError, InputError, LimitError, UnavailableError
from tests.support.databases import PASSWORD, many_rows
from tests.support.running import eventually, wait_until


def query(shop, sql, max_rows=1000, timeout_s=30, max_bytes=1 << 20):
    """The worker's job, in this process."""
    return reading.query(shop.url, shop.password, timeout_s, sql, max_rows, max_bytes)


async def test_an_agent_reads_rows_and_the_schema_and_each_call_is_logged(shop, add_shop, open_toolbox, service):
    await add_shop(shop)
    toolbox = await open_toolbox()
    sql = "SELECT name, total, placed FROM orders JOIN customers c ON c.id = customer WHERE name NOT LIKE '%:x' ORDER BY c.id"

    result = await toolbox.call("query_database", {"name": " Shop", "sql": sql, "max_rows": None})
    schema = await toolbox.call("database_schema", {"name": "shop"})
    refused = await toolbox.call("query_database", {"name": "shop", "sql": "DELETE FROM orders"})
    mistaken = await toolbox.call("query_database", {"name": "shop", "sql": "SELECT nope FROM orders"})

    rows = [["Åse", 12.5, "2024-02-29"], ["100% :name; -- DROP", 3.25, None]]
    assert (
        result.structured
        == json.loads(result.text)
        == {"columns": ["name", "total", "placed"], "rows": rows, "truncated": False}
    )
    tables = {table["name"]: table for table in schema.structured["tables"]}
    assert {name: table["kind"] for name, table in tables.items()} == {
        "customers": "table",
        "digits": "table",
        "large": "view",
        "orders": "table",
    }
    columns = [(c["name"], c["nullable"], c["primary_key"], c["references"]) for c in tables["orders"]["columns"]]
    assert columns[:2] == [("id", False, True, None), ("customer", True, False, "customers.id")]
    assert refused.is_error and "read-only" in refused.text
    assert mistaken.is_error and "nope" in mistaken.text
    log = [(e.caller, e.call.tool, e.call.status, e.call.detail) for e in reversed(await service.tools.log(10))]
    assert log[:2] == [("Tester", "query_database", "ok", "2 rows"), ("Tester", "database_schema", "ok", "4 tables")]
    assert [status for _, _, status, _ in log[2:]] == ["failed", "failed"]


@pytest.mark.parametrize("is_query", [True, False])
@pytest.mark.parametrize(
    "sql",
    ["DELETE FROM orders", "DROP TABLE orders", "CREATE TABLE more (a int)", "SELECT 1; COMMIT; DELETE FROM orders"],
)
def test_without_the_parser_the_database_itself_refuses_to_write(shop, sql, is_query):
    with pytest.raises(InputError, match="says"), reading.open_session(shop.url, shop.password, 30) as session:
        list(session.read(sql, 10, is_query=is_query)[1])
    assert len(shop.admin("SELECT * FROM orders")) == 2


def test_a_function_that_writes_passes_the_parser_and_is_stopped_by_the_server(shop_server):
    with pytest.raises(InputError, match=r"(?i)read.only transaction"):
        query(shop_server, "SELECT wipe()")
    assert len(shop_server.admin("SELECT * FROM orders")) == 2


@pytest.mark.parametrize("sql", ["ATTACH '{0}' AS other", "VACUUM INTO '{0}'", "PRAGMA query_only = OFF"])
def test_without_the_parser_sqlite_reaches_no_other_file(sqlite, tmp_path, sql):
    with pytest.raises(InputError), reading.open_session(sqlite.url, "", 30) as session:
        session.read(sql.format(tmp_path / "other.db"), 1, is_query=False)
    assert not (tmp_path / "other.db").exists()


def test_mysql_reads_quotes_as_the_parser_did_whatever_its_own_mode(mysql):
    assert query(mysql, r"""SELECT 'a\', b', "c", 1--1""")["rows"] == [["a', b", "c", 2]]


def test_a_limit_holds_without_reading_a_result_that_has_no_end(shop):
    endless = f"SELECT d0.n {many_rows(12)} LIMIT 1000000000000"
    found = query(shop, endless, max_rows=100)
    assert (len(found["rows"]), found["truncated"]) == (100, True)
    found = query(shop, endless, max_rows=1_000_000, max_bytes=500)
    assert (len(found["rows"]), found["truncated"]) == (100, True)
    found = query(shop, f"SELECT d0.n {many_rows(3)}")
    assert (len(found["rows"]), found["truncated"]) == (1000, False)
    assert query(shop, "SELECT id FROM orders WHERE id < 0") == {"columns": ["id"], "rows": [], "truncated": False}


def test_a_slow_statement_is_stopped(shop):
    with pytest.raises(LimitError, match="stopped after 100 ms"):
        query(shop, f"SELECT sum(d0.n + d11.n) {many_rows(12)}", timeout_s=0.1)


async def test_cancelling_a_call_stops_the_statement_on_the_server(shop_server, add_shop, open_toolbox, service):
    await add_shop(shop_server, timeout_s=150)
    toolbox = await open_toolbox()
    call = asyncio.create_task(
        toolbox.call("query_database", {"name": "shop", "sql": f"SELECT sum(d0.n + d11.n) {many_rows(12)}"})
    )
    await eventually(lambda: any(re.match("FETCH|SELECT sum", each) for each in shop_server.active()))

    call.cancel()
    await asyncio.wait([call])

    await eventually(lambda: not shop_server.active())
    assert (await service.tools.log(1))[0].call.detail == "Cancelled."


def test_values_that_json_lacks_stay_exact(postgresql, mysql, sqlite):
    sql = """SELECT 12345678901234567890.123, 10::numeric, 'NaN'::float, '\\x00ff'::bytea, '{"a": [1]}'::jsonb, ARRAY[1.5, NULL], 'infinity'::date, interval '1 month', true"""
    assert query(postgresql, sql)["rows"] == [
        ["12345678901234567890.123", 10, "NaN", "\\x00ff", {"a": [1]}, [1.5, None], "infinity", "1 mon", True]
    ]
    assert query(postgresql, "SELECT '7 8'::int2vector::int[], '[0:0]={a=b}'::text[]")["rows"] == [[[7, 8], ["a=b"]]]
    assert query(mysql, "SELECT TIME '100:00:01', x'00ff', '🙂'")["rows"] == [["100:00:01", "\\x00ff", "🙂"]]
    assert query(sqlite, "SELECT 1e999, x'00ff', CAST(x'61ff' AS text), value FROM json_each('[7]')")["rows"] == [
        ["Infinity", "\\x00ff", "aÿ", 7]
    ]


def test_text_that_is_not_utf8_is_read_as_latin1_with_a_notice(postgresql, mysql, sqlite):
    for encoding in ("SQL_ASCII", "LATIN1"):
        postgresql.admin(f"CREATE DATABASE {encoding} ENCODING '{encoding}' TEMPLATE template0")
    raw, latin1 = (
        SimpleNamespace(url=postgresql.url.replace("shop", name), password=PASSWORD) for name in ("sql_ascii", "latin1")
    )
    for found in (
        query(sqlite, "SELECT CAST(x'636166e9' AS text), 'Å'"),
        query(raw, "SELECT 'caf' || convert_from('\\xe9', 'SQL_ASCII'), 'Å'"),
    ):
        assert found["rows"] == [["café", "Å"]]
        assert "not UTF-8" in found["notice"]
    assert "not UTF-8" in query(mysql, "SELECT CONVERT(x'eda080' USING utf8mb4)")["notice"]
    # A server that knows the encoding converts the text, so there is nothing to say.
    for found in (query(latin1, "SELECT chr(233), 'Å'"), query(mysql, "SELECT CONVERT(x'e9' USING latin1), 'Å'")):
        assert (found["rows"], "notice" in found) == ([["é", "Å"]], False)


def test_statements_that_describe_work(postgresql, mysql, sqlite):
    assert query(postgresql, "SHOW transaction_read_only")["rows"] == [["on"]]
    assert "orders" in query(postgresql, "EXPLAIN ANALYZE SELECT * FROM orders")["rows"][0][0]
    assert (
        query(mysql, "DESCRIBE digits")["rows"][0][0] == query(sqlite, "PRAGMA table_info(digits)")["rows"][0][1] == "n"
    )


def test_the_narrow_role_of_the_manual_reads_only_its_tables(shop_server):
    manual = (Path(__file__).parents[3] / "docs/databases.md").read_text(encoding="utf-8")
    recipe = re.findall(r"```sql\n(.*?)```", manual, re.DOTALL)[shop_server.kind == "mysql"]
    shop_server.admin(*filter(str.strip, re.sub("--.*", "", recipe).replace("10.0.0.%", "%").split(";")))
    url = shop_server.url_of("helse_reader")

    assert reading.check(url, "choose-one", 30) == ""
    assert [table["name"] for table in reading.schema(url, "choose-one", 30, "", 1 << 20)["tables"]] == [
        "customers",
        "orders",
    ]
    with pytest.raises(InputError, match="denied"):
        reading.query(url, "choose-one", 30, "SELECT * FROM digits", 10, 1 << 20)


def test_a_connection_that_must_be_encrypted_is_never_made_in_the_clear(shop_server):
    with pytest.raises(UnavailableError, match="SSL"):
        reading.check(f"{shop_server.url}?sslmode=require", PASSWORD, 30)


def test_tls_is_used_when_it_is_there_and_verified_when_asked(postgresql):
    subject = [
        "-subj",
        "/CN=db",
        "-addext",
        "subjectAltName=IP:127.0.0.1",
        "-nodes",
        "-keyout",
        "data/server.key",
        "-out",
        "data/server.crt",
    ]
    postgresql.run_as_owner("openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", *subject)

    def is_encrypted(options=""):
        sql = "SELECT ssl FROM pg_stat_ssl WHERE pid = pg_backend_pid()"
        return reading.query(postgresql.url + options, PASSWORD, 30, sql, 1, 100)["rows"][0][0]

    postgresql.admin("ALTER SYSTEM SET ssl = on", "SELECT pg_reload_conf()")
    try:
        wait_until(is_encrypted)
        assert is_encrypted(f"?sslmode=verify-full&sslrootcert={postgresql.folder}/data/server.crt")
        with pytest.raises(UnavailableError, match="could not be verified"):
            is_encrypted("?sslmode=verify-full")
    finally:
        postgresql.admin("ALTER SYSTEM RESET ssl", "SELECT pg_reload_conf()")
        wait_until(lambda: not is_encrypted())


def test_a_missing_or_wrong_password_is_told_apart_from_a_server_that_is_down(shop_server):
    for password, words in (("", "wants a password"), ("wrong", "did not accept")):
        with pytest.raises(PasswordError, match=words):
            reading.check(shop_server.url, password, 30)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        with pytest.raises(UnavailableError, match="does not answer: Connection refused"):
            reading.check(f"{shop_server.kind}://a@127.0.0.1:{closed.getsockname()[1]}/b", "", 30)


def test_an_sqlite_file_that_is_replaced_is_not_read(sqlite, tmp_path):
    sqlite.path.rename(tmp_path / "other.db")
    with pytest.raises(HelseError, match="is gone"):
        query(sqlite, "SELECT 1")
    sqlite.path.symlink_to(tmp_path / "other.db")
    with pytest.raises(HelseError, match="has become a link"):
        query(sqlite, "SELECT 1")
    sqlite.path.unlink()
    sqlite.path.write_text("name,total\n" * 50)
    with pytest.raises(HelseError, match="not an SQLite database"):
        reading.check(sqlite.url, "", 30)


def test_a_broken_view_hides_no_other_table(sqlite):
    sqlite.admin("CREATE VIEW broken AS SELECT * FROM digits", "DROP TABLE digits")
    assert [table["name"] for table in reading.schema(sqlite.url, "", 30, "ER", 1 << 20)["tables"]] == [
        "customers",
        "orders",
    ]


async def test_an_agents_result_is_cut_with_a_note_and_a_huge_value_harms_no_later_call(sqlite, add_shop, open_toolbox):
    await add_shop(sqlite)
    toolbox = await open_toolbox()
    huge = await toolbox.call("query_database", {"name": "shop", "sql": "SELECT zeroblob(2000000000)"})
    long = await toolbox.call("query_database", {"name": "shop", "sql": f"SELECT hex(zeroblob(500)) {many_rows(3)}"})
    assert huge.is_error and "too big" in huge.text
    assert (
        long.structured["truncated"]
        and len(long.text) < 101_000
        and long.text.endswith("Select less, or aggregate in SQL.]")
    )


async def test_naming_a_database_narrows_an_agent_to_it(sqlite, add_shop, open_toolbox):
    await add_shop(sqlite)
    await add_shop(sqlite, "payroll")
    toolbox = await open_toolbox(databases=("shop",))
    result = await toolbox.call("query_database", {"name": "payroll", "sql": "SELECT 1"})
    assert result.is_error and result.text == 'There is no database "payroll" here. Choose from: shop.'
    assert "payroll" not in repr(await toolbox.list()) + await toolbox.guide()


async def test_a_password_goes_with_its_database_and_never_follows_the_name_elsewhere(service, project):
    setup = service.tools.setup

    async def add(name, url):
        return (await setup.add_database(DatabaseSource(name, url), project, check=False))[0].secret

    assert await add("a-b", "mysql://u:first@db.test/x") == "DATABASE_A_B"
    assert await add("a_b", "mysql://u:second@db.test/x") == "DATABASE_A_B_2"
    assert await add("a-b", "mysql://u@db.test/x") == "DATABASE_A_B"
    assert await add("a-b", "mysql://u@other.test/x") == ""
    await setup.remove_database("a_b")
    assert await service.secrets.entries() == []


async def test_what_a_newer_helse_set_up_is_refused_untouched(service, sqlite, add_shop):
    from helse_desktop.store.keyvalue import KeyValues

    rows = KeyValues(service.parts.database, "tools/databases")
    rows.set("shop", newer := {"version": VERSION + 1})
    with pytest.raises(UnavailableError, match="newer Helse"):
        await add_shop(sqlite)
    assert rows.get("shop") == newer


def test_the_command_line_adds_queries_and_removes(helse, helse_home, postgresql):
    added = helse("database", "add", "Shop", postgresql.url, stdin=f"{PASSWORD}\r\n")
    assert added.returncode == 0 and "is a superuser" in added.stderr
    assert helse.json("database query", "shop", "-- first\nSELECT id FROM orders ORDER BY 1", "--max-rows", "1") == {
        "columns": ["id"],
        "rows": [[1]],
        "truncated": True,
    }
    slow = helse("database", "query", "shop", "SELECT pg_sleep(100)", "--timeout", "0.1", "--json")
    assert (slow.returncode, json.loads(slow.stdout)["status"]) == (1, "error") and "100 ms" in slow.stdout
    assert not any(PASSWORD.encode() in file.read_bytes() for file in helse_home.rglob("*") if file.is_file())
    assert helse.json("database rm", "shop")["url"] == postgresql.url


def test_the_command_line_prints_values_as_text(helse, sqlite):
    assert helse("database", "add", "shop", sqlite.path).returncode == 0
    sql = "SELECT char(27) || '[2J,' AS a, NULL AS b"
    assert helse("database", "query", "shop", "-", stdin=sql.encode("utf-16")).stdout.split() == [
        b"a",
        b"b",
        b"\\x1b[2J,",
        b"NULL",
    ]
    assert helse("database", "query", "shop", sql, "--csv").stdout == 'a,b\n"\x1b[2J,",\n'
    assert (
        helse("database", "schema", "shop", "cust").stdout
        == "table customers\n  id INTEGER, primary key\n  name varchar(40), not null\n"
    )
    assert [each["name"] for each in helse.json("database list")] == ["shop"]
