"""Real database servers for the tests, each in a folder and on a port of its own, with a small shop in it."""

import contextlib
import glob
import os
import shutil
import socket
import sqlite3
import subprocess
import tempfile
from pathlib import Path

import pytest

from tests.support.running import wait_until

PASSWORD = "pä:ss@w/rd#1"
_SHOP = (
    "CREATE TABLE customers (id integer PRIMARY KEY, name varchar(40) NOT NULL)",
    "CREATE TABLE orders (id integer PRIMARY KEY, customer integer, total numeric(10,2), placed date, "
    "FOREIGN KEY (customer) REFERENCES customers (id))",
    "CREATE VIEW large AS SELECT id FROM orders WHERE total > 10",
    "CREATE TABLE digits (n integer)",
    "INSERT INTO customers VALUES (1, 'Åse'), (2, '100% :name; -- DROP')",
    "INSERT INTO orders VALUES (1, 1, 12.5, '2024-02-29'), (2, 2, 3.25, NULL)",
    "INSERT INTO digits VALUES (0), (1), (2), (3), (4), (5), (6), (7), (8), (9)",
)


def many_rows(zeros):
    """A FROM clause with 10 ** zeros rows."""
    return "FROM " + ", ".join(f"digits d{n}" for n in range(zeros))


class Sqlite:
    password = ""

    def __init__(self, path):
        self.path, self.url = path, f"sqlite:///{path}"
        self.admin(*_SHOP)

    def admin(self, *statements):
        with contextlib.closing(sqlite3.connect(self.path, isolation_level=None)) as connection:
            return [connection.execute(statement).fetchall() for statement in statements][-1]


class _Server:
    """The account in `url` may do everything, so whatever stops a write is Helse's doing."""

    password = PASSWORD

    def __init__(self, account):
        self.folder = Path(tempfile.mkdtemp(prefix="helse-db-"))
        self._as = {"cwd": self.folder, **({"user": account} if os.geteuid() == 0 else {})}
        if os.geteuid() == 0:
            shutil.chown(self.folder, account)
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self.port = probe.getsockname()[1]
        self.url = self.url_of("owner")

    def url_of(self, user):
        return f"{self.kind}://{user}@127.0.0.1:{self.port}/shop"

    def run_as_owner(self, *argv):
        subprocess.run(argv, check=True, capture_output=True, **self._as)

    def stop(self):
        self._process.send_signal(self._stop_signal)
        self._process.wait()
        shutil.rmtree(self.folder)

    def _start(self, *argv):
        with open(self.folder / "log", "wb") as log:
            self._process = subprocess.Popen(argv, stdout=log, stderr=log, **self._as)
        wait_until(self._answers, 90)

    def _answers(self):
        assert self._process.poll() is None, (self.folder / "log").read_text()
        with contextlib.suppress(Exception):
            socket.create_connection(("127.0.0.1", self.port)).close()
            if self.kind == "mysql" and not (self.folder / "socket").exists():
                return None  # Its driver leaks a socket when it finds nobody.
            return self.admin("SELECT 1", database=None)


class Postgres(_Server):
    kind, _stop_signal = "postgresql", 3

    def __init__(self):
        programs = Path(_find("initdb", "postgresql", *glob.glob("/usr/lib/postgresql/*/bin"))).parent
        super().__init__("postgres")
        options = [
            "-D",
            "data",
            "-U",
            "postgres",
            "-N",
            "-E",
            "UTF8",
            "--no-locale",
            "--auth-local=trust",
            "--auth-host=scram-sha-256",
        ]
        self.run_as_owner(programs / "initdb", *options)
        self._start(
            programs / "postgres", "-D", "data", "-F", "-h", "127.0.0.1", "-p", str(self.port), "-k", self.folder
        )
        self.admin("CREATE DATABASE shop", f"CREATE ROLE owner LOGIN SUPERUSER PASSWORD '{PASSWORD}'", database=None)
        self.admin(*_SHOP, "CREATE FUNCTION wipe() RETURNS int LANGUAGE sql AS 'DELETE FROM orders RETURNING 1'")

    def admin(self, *statements, database="shop"):
        from pg8000.native import Connection

        with Connection(
            "postgres", unix_sock=f"{self.folder}/.s.PGSQL.{self.port}", database=database, ssl_context=False
        ) as connection:
            return [connection.run(statement) for statement in statements][-1]

    def active(self):
        return [row[0] for row in self.admin("SELECT query FROM pg_stat_activity WHERE usename = 'owner'")]


class MariaDb(_Server):
    kind, _stop_signal = "mysql", 9

    def __init__(self):
        server, install = (_find(name, "mariadb-server", "/usr/sbin") for name in ("mariadbd", "mariadb-install-db"))
        super().__init__("mysql")
        options = [
            "--no-defaults",
            f"--datadir={self.folder}/data",
            "--innodb-log-file-size=4M",
            "--innodb-flush-method=nosync",
            "--skip-name-resolve",
        ]
        self.run_as_owner(install, *options, "--auth-root-authentication-method=normal", "--skip-test-db")
        self._start(
            server,
            *options,
            "--bind-address=127.0.0.1",
            f"--port={self.port}",
            f"--socket={self.folder}/socket",
            "--character-set-server=utf8mb4",
            "--sql-mode=ANSI_QUOTES,NO_BACKSLASH_ESCAPES",
        )
        self.admin(
            "CREATE DATABASE shop",
            f"CREATE USER owner IDENTIFIED BY '{PASSWORD}'",
            "GRANT ALL ON *.* TO owner",
            database=None,
        )
        self.admin(*_SHOP, "CREATE FUNCTION wipe() RETURNS int BEGIN DELETE FROM orders; RETURN 1; END")

    def admin(self, *statements, database="shop"):
        import pymysql

        with pymysql.connect(
            user="root", unix_socket=f"{self.folder}/socket", database=database, autocommit=True, ssl_disabled=True
        ) as connection:
            cursor = connection.cursor()
            for statement in statements:
                cursor.execute(statement)
            return cursor.fetchall()

    def active(self):
        return [
            row[0] or "" for row in self.admin("SELECT info FROM information_schema.processlist WHERE user = 'owner'")
        ]


def _find(program, package, *folders):
    if found := shutil.which(program, path=os.pathsep.join([*folders, os.environ["PATH"]])):
        return found
    return pytest.skip(f"{program} is not installed; Debian has it in {package}")
