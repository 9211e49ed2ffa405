"""What the parser lets through to a database, and how a database's URL is read."""

from dataclasses import replace
from urllib.parse import quote

import pytest
from hypothesis import given
from hypothesis import strategies as st

from helse_desktop.access.tools.databases.address import Address, parse_address, stored_address
from helse_desktop.access.tools.databases.guard import MAX_SQL_LENGTH, checked
from helse_desktop.base.errors import InputError, RefusedError

KINDS = ("sqlite", "postgresql", "mysql")
WRITES = {
    "all": [
        "DELETE FROM t",
        "  update t set a = 1",
        "/* SELECT */ DROP TABLE t",
        "CREATE TABLE u AS SELECT 1",
        "INSERT INTO t SELECT 1",
        "SELECT 1; DELETE FROM t",
        "SELECT 1; SELECT 2",
        "WITH a AS (SELECT 1) DELETE FROM t",
        "WITH a AS (SELECT 1) INSERT INTO t SELECT * FROM a",
        "EXPLAIN ANALYZE DELETE FROM t",
        "SELECT * INTO u FROM t",
        "COMMIT",
        "SET TRANSACTION READ WRITE",
        "CALL p()",
    ],
    "sqlite": [
        "ATTACH 'o.db' AS o",
        "VACUUM INTO 'o.db'",
        "PRAGMA query_only = 0",
        "SELECT load_extension('x')",
        "SELECT [writefile]('a', 'b')",
    ],
    "postgresql": [
        "WITH gone AS (DELETE FROM t RETURNING *) SELECT * FROM gone",
        "SELECT * FROM (WITH u AS (UPDATE t SET a = 1 RETURNING *) SELECT * FROM u) x",
        "COPY t TO 'out'",
        "COPY (SELECT 1) TO PROGRAM 'true'",
        "SELECT pg_read_file('a')",
        "SELECT pg_catalog.\"pg_read_binary_file\" /* */ ('a')",
        "SELECT * FROM PG_LS_DIR('.')",
        "SELECT ('a'::text).pg_read_file",
        "SELECT U&\"pg_read_fil\\0065\"('a')",
        "SELECT lo_export(1, 'a')",
        "SELECT query_to_xml('select 1', true, true, '')",
        "SELECT dblink_exec('', '')",
        "SELECT set_config('statement_timeout', '0', false)",
        "SELECT pg_terminate_backend(1)",
        "SELECT * FROM t FOR UPDATE",
        "EXPLAIN (ANALYZE, FORMAT JSON) SELECT pg_read_file('a')",
        "SELECT E'\\'', pg_read_file('a') --'",
        "SELECT '\\', pg_read_file('a') --'",
        "SELECT $a$ ' $a$, pg_read_file('a') --'",
        "DO $$ BEGIN END $$",
    ],
    "mysql": [
        "SELECT 1 INTO OUTFILE 'a'",
        "SELECT * FROM t INTO DUMPFILE 'a'",
        "SELECT 1--1 INTO OUTFILE 'a'",
        "SELECT 1 /*!50000 INTO OUTFILE 'a' */",
        "SELECT 1 /*M! INTO OUTFILE 'a' */",
        "SELECT LOAD_FILE('a')",
        "SELECT '\\'', `load_file`('a') -- '",
        "SHOW TABLES WHERE load_file('a')",
        "LOAD DATA INFILE 'a' INTO TABLE t",
        "SELECT * FROM t LOCK IN SHARE MODE",
        "HANDLER t OPEN",
        "SET STATEMENT max_statement_time = 0 FOR SELECT 1",
    ],
}
READS = {
    "all": [
        "select 1;",
        "\ufeff-- a comment\r\nSELECT a,\r\n b FROM t ; ",
        "SELECT 'DELETE; INTO load_file(' AS updated_at, replace(a, 'x', 'y') FROM t",
        "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT * FROM n LIMIT 3",
        "SELECT a, sum(b) OVER (PARTITION BY a ORDER BY c) FROM t UNION SELECT 1, 2",
        "EXPLAIN SELECT 1",
    ],
    "sqlite": [
        "PRAGMA table_info(t)",
        "EXPLAIN QUERY PLAN SELECT t.edit FROM t",
        "VALUES (1), (2)",
        "SELECT * FROM json_each('[1]')",
    ],
    "postgresql": [
        "SHOW server_version",
        "TABLE t",
        "(SELECT a->>'b', t.lo_price, x::int FROM t)",
        "SELECT DISTINCT ON (a) a FROM t FETCH FIRST 1 ROW ONLY",
        "EXPLAIN (COSTS OFF) (SELECT 1)",
    ],
    "mysql": [
        "SHOW CREATE TABLE t",
        "DESCRIBE shop.t",
        "SELECT insert('abc', 1, 1, 'x'), @@version # note",
        "EXPLAIN FORMAT=JSON SELECT 1",
    ],
}


def cases(table):
    return [(kind, sql) for kind in KINDS for sql in table["all"] + table[kind]]


@pytest.mark.parametrize(("kind", "sql"), cases(WRITES))
def test_what_is_more_than_reading_is_refused(kind, sql):
    with pytest.raises(RefusedError):
        checked(sql, kind)


@pytest.mark.parametrize(("kind", "sql"), cases(READS))
def test_reading_passes(kind, sql):
    assert checked(checked(sql, kind).sql, kind) == checked(sql, kind)


def test_the_database_gets_no_comment_or_hint_to_read_in_its_own_way():
    assert (
        checked("SELECT /*+ MAX_EXECUTION_TIME(0) */ a/* x */b, '/* kept */' -- y", "mysql").sql
        == "SELECT a b, '/* kept */'"
    )


@pytest.mark.parametrize(
    ("sql", "words"),
    [
        ("", "no SQL"),
        (" ; -- ", "no SQL"),
        ("SELECT 'open", "not closed"),
        ("SELECT FROM WHERE (", "syntax error"),
        ("SELECT \0", "zero byte"),
        ("SELECT " + "(" * 5000 + "1" + ")" * 5000, "too deeply|syntax error"),
        ("x" * (MAX_SQL_LENGTH + 1), "too long"),
    ],
    ids=lambda value: value[:12],
)
def test_sql_that_cannot_be_read_says_why(sql, words):
    with pytest.raises(InputError, match=words):
        checked(sql, "postgresql")


@given(
    st.sampled_from(KINDS),
    st.lists(
        st.sampled_from(
            [*"'\"`\\;(),.*$#\n ", "--", "/*", "*/", "SELECT", "EXPLAIN", "PRAGMA", "WITH", "1", "a", "E", "AS"]
        ),
        max_size=12,
    ),
)
def test_any_text_is_either_refused_or_stays_what_was_checked(kind, pieces):
    try:
        statement = checked("SELECT " + "".join(pieces), kind)
    except (InputError, RefusedError):
        return
    assert checked(statement.sql, kind) == statement


@pytest.mark.parametrize(
    ("url", "expected"),
    [
        (" 'Postgres://ann@db.test/shop'\r\n", Address("postgresql", "shop", "db.test", 5432, "ann")),
        (
            "postgresql+psycopg://ann:p@ss/w#d@[::1]:6000/a%20b?sslmode=require",
            Address("postgresql", "a b", "::1", 6000, "ann", tls="require", password="p@ss/w#d"),
        ),
        ("postgresql://ann@/shop?host=/run/pg", Address("postgresql", "shop", "localhost", 5432, "ann", "/run/pg")),
        (
            "jdbc:mariadb://db.test?user=ann&password=x&ssl-mode=VERIFY_IDENTITY",
            Address("mysql", "", "db.test", 3306, "ann", tls="verify-full", password="x"),
        ),
    ],
)
def test_urls_are_read_as_people_paste_them(url, expected, tmp_path):
    assert parse_address(url, tmp_path) == expected


def test_an_sqlite_file_is_found_by_every_usual_spelling(tmp_path):
    (path := tmp_path / "a b.db").touch()
    for spelling in (
        "a b.db",
        path,
        "sqlite:///a b.db",
        f"sqlite:///{path}",
        f"sqlite://{path}",
        f"file://{quote(str(path))}?mode=ro",
    ):
        assert parse_address(str(spelling), tmp_path).database == str(path)


@pytest.mark.parametrize(
    "url",
    [
        "",
        "missing.db",
        "oracle://a:hunter2@b/c",
        "mysql://a:hunter2@b:port/c",
        "mysql://b/c",
        "mysql://a:hunter2@b/c?local_infile=1",
        "mysql://a:hunter2/c",
        "host=b password=hunter2",
        "mysql://a@b/c?sslmode=maybe",
    ],
)
def test_a_bad_url_is_refused_without_repeating_its_password(url, tmp_path):
    with pytest.raises(InputError) as caught:
        parse_address(url, tmp_path)
    assert "hunter2" not in str(caught.value) and caught.value.fix


_PART = st.text(st.characters(min_codepoint=32, codec="utf-8"), min_size=1, max_size=12)


@given(_PART, _PART, _PART)
def test_a_stored_url_reads_back_the_same_and_holds_no_password(user, password, name):
    address = parse_address(
        f"mysql://{quote(user, safe='')}:{quote(password, safe='')}@db.test/{quote(name, safe='')}", None
    )
    assert (address.user, address.password, address.database) == (user, password, name)
    assert stored_address(address.url) == replace(address, password="")
