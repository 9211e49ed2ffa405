"""A project, and scripts that fill every part of a result."""

import contextlib
import sqlite3

# It makes each kind of change and an output, and the audit has something to say about it.
CHANGES = """
import os, subprocess
os.rename("old.txt", "new.txt")
os.remove("gone.txt")
open("edited.txt", "a").write("two\\n")
open("table.csv", "w").write("a,b\\n1,2\\n")
open("Makefile", "w").write("all:\\n")
subprocess.run(["true"])
print("done")
"""


def fill(project):
    for name in ("old.txt", "gone.txt", "edited.txt"):
        (project / name).write_text(f"The text of {name}\n")


def add_database(helse, folder):
    """A database that Helse knows as `shop`."""
    assert helse("database", "add", "shop", database_url(folder)).returncode == 0


def database_url(folder):
    with contextlib.closing(sqlite3.connect(folder / "shop.db")) as database:
        database.executescript(
            "CREATE TABLE orders (id INTEGER PRIMARY KEY, item TEXT); INSERT INTO orders VALUES (1, 'tea')"
        )
    return f"sqlite:///{folder}/shop.db"


def serve_pages(web):
    """A page at /page, and a SearXNG at /search. Returns the server as a value for --allow-host."""
    results = b'{"results": [{"title": "Tea", "url": "https://own.test/", "content": "About tea"}]}'
    web.routes["/search"] = lambda request: request.reply(results, headers={"Content-Type": "application/json"})
    web.routes["/page"] = lambda request: request.reply(b'{"n": 1}', headers={"Content-Type": "application/json"})
    return web.url.removeprefix("http://")


def reaching(web):
    """CHANGES, then a connection, a tool call, and a refused host, for which there is a remedy."""
    return f"""{CHANGES}
import helse, urllib.request
helse.query("shop", "SELECT * FROM orders")
urllib.request.urlopen("{web.url}/page").read()
urllib.request.urlopen("http://refused.test/")
"""
