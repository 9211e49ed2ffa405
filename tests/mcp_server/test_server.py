"""The protocol, the guide, the server's life, and the snippets that start it."""

import asyncio
import json
import os
import shlex
import signal
import sqlite3
import subprocess
import sys
import tomllib

import mcp
import pytest

from helse_desktop.access.tools.attached.server import Server
from helse_desktop.access.tools.databases.source import DatabaseSource
from helse_desktop.access.tools.tool import Tool
from helse_desktop.model.events import Status
from helse_desktop.service.agent_clients import CLIENTS, snippet
from tests.support.agents import Agent
from tests.support.attached import NOTES
from tests.support.processes import running, unique_sleep
from tests.support.running import eventually

ARGUMENTS = {
    "run_code": (["code"], ["language", "timeout", "packages", "secrets"]),
    "run_command": (["command"], ["timeout", "secrets"]),
    "audit_code": (["code"], ["language"]),
    "read_file": (["path"], ["offset", "limit"]),
    "write_file": (["path", "content"], []),
    "edit_file": (["path", "old", "new"], []),
    "list_files": ([], ["path", "glob"]),
    "search_files": (["pattern"], ["glob"]),
    "show_changes": ([], ["path"]),
    "fetch_url": (["url"], []),
    "web_search": (["query"], ["limit"]),
    "http_request": (["method", "url"], ["headers", "body"]),
    "query_database": (["name", "sql"], ["max_rows"]),
}
HELLO = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "raw", "version": "1"}}


class Raw:
    """The server's process, spoken to line by line."""

    def __init__(self, helse, *options):
        pipe = subprocess.PIPE
        self.process = subprocess.Popen(
            helse.argv("mcp", *options), stdin=pipe, stdout=pipe, stderr=pipe, cwd=helse.folder
        )
        self.send(0, "initialize", HELLO)
        self.reply()
        self.write(b'{"jsonrpc": "2.0", "method": "notifications/initialized"}')

    def write(self, line):
        self.process.stdin.write(line + b"\n")
        self.process.stdin.flush()

    def send(self, number, method, params):
        self.write(json.dumps({"jsonrpc": "2.0", "id": number, "method": method, "params": params}).encode())

    def call(self, number, tool, **arguments):
        self.send(number, "tools/call", {"name": tool, "arguments": arguments})

    def reply(self):
        message = json.loads(self.process.stdout.readline())
        assert message["jsonrpc"] == "2.0"
        return message


@pytest.fixture
def raw(helse, jail):
    started = []
    yield lambda level=jail: started.append(Raw(helse, "--yes", "--level", level)) or started[-1]
    for server in started:
        with server.process:
            server.process.kill()


async def test_the_tools_have_their_published_arguments_and_none_applies_or_approves(agent):
    schemas = {tool.name: tool.input_schema for tool in (await agent.client.list_tools()).tools}
    assert schemas.keys() == ARGUMENTS.keys() | {"database_schema"}
    for name, (required, optional) in ARGUMENTS.items():
        assert schemas[name]["required"] == required and set(optional) <= schemas[name]["properties"].keys()


async def test_bad_arguments_get_an_error_that_says_what_to_do(agent):
    for tool, arguments, words in (
        (
            "run_code",
            {},
            "'code' is a required property. Call run_code(code, language?, timeout?, packages?, secrets?, keep_variables?)",
        ),
        ("run_code", {"code": 7}, "code: 7 is not of type 'string'"),
        ("run_code", {"code": "  "}, "no code to run"),
        ("run_code", {"code": "a\0b"}, "binary data"),
        ("run_code", {"code": "x" * 1_000_001}, "the limit is 1,000,000"),
        ("run_code", {"code": "print(1)", "language": "cobol"}, "python"),
        ("run_code", {"code": "print(1)", "timeout": -1}, "timeout: -1"),
        ("run_code", {"code": "print(1)", "packages": "pandas"}, "not of type 'array'"),
        ("run_code", {"code": "print(1)", "packages": ["--index-url=x"]}, "a package's name"),
        ("read_file", {"path": "a\0"}, "cannot be a file's path"),
        ("read_file", {"path": "a", "offset": "two"}, "not of type 'integer'"),
        ("write_file", {"path": "x" * 300, "content": ""}, "cannot be a file's path"),
        ("write_file", {"path": "a", "content": "x" * (9 << 20)}, "too large"),
        ("list_files", {"glob": "{a,b}" * 30}, "too many"),
        ("list_files", {"glob": "../*"}, "relative"),
        ("fetch_url", {"url": 3}, "Call fetch_url(url"),
        ("apply", {}, "There is no tool apply. There are: run_code"),
    ):
        assert words in await agent.error(tool, **arguments), (tool, words)
    assert (await agent.run("print(1)", language=None, timeout=None))["stdout"] == "1\n"


def test_the_server_outlives_nonsense_and_writes_only_protocol(raw):
    server = raw("host")
    for line in (b"not json", b"\xff\xfe", b"[1]", b"", b'{"jsonrpc": "2.0", "method": 5}', b"[" * 100_000):
        server.write(line)
    server.send(1, "no/such", {})
    server.send(2, "tools/call", {"name": "run_code", "arguments": [1]})
    server.write(
        b'{"jsonrpc":"2.0","id":3,"method":"tools/call","params":{"name":"run_code","arguments":{"code":"1","timeout":1e999}}}'
    )
    server.call(4, "run_command", command=r"printf 'a\xff\n'; echo b > /dev/stdout; cat; touch $'\xfe'")
    replies = {}
    while not {1, 2, 3, 4} <= replies.keys():
        reply = server.reply()
        replies[reply.get("id")] = reply

    assert "error" in replies[1] and "error" in replies[2] and replies[3]["result"]["isError"]
    assert replies[4]["result"]["content"][0]["text"] == "a\ufffd\nb\n"
    rest, errors = server.process.communicate()
    assert (server.process.returncode, rest) == (0, b"") and b"Traceback" not in errors


@pytest.mark.parametrize("ending", ["hang up", signal.SIGTERM, signal.SIGKILL])
async def test_however_the_server_ends_its_run_ends_and_the_changes_wait_for_review(raw, service, project, ending):
    server, sleep = raw(), unique_sleep()
    server.call(1, "write_file", path="a", content="a")
    server.call(2, "run_command", command=f"touch b; {sleep}")
    await eventually(lambda: running(sleep))
    while len((await service.agents.steps_since())[0]) < 2:
        await asyncio.sleep(0.02)
    server.process.stdin.close() if ending == "hang up" else server.process.send_signal(ending)
    await eventually(lambda: server.process.poll() is not None and not running(sleep))

    killed = ending is signal.SIGKILL
    status = Status.INTERRUPTED if killed else Status.STOPPED
    runs = await service.history.list()
    assert server.process.returncode == (-9 if killed else 0)
    assert runs[0].status is status and (await service.agents.steps_since())[0][-1].status is status
    (waiting,) = [run for run in runs if run.pending]
    await service.reviews.apply(waiting.id)
    assert sorted(os.listdir(project)) == (["a"] if killed else ["a", "b"])


def test_options_that_cannot_work_are_refused_at_the_start(helse):
    done = helse("mcp", "--workspace", "absent")
    assert (done.returncode, done.stdout) == (1, "") and "no workspace absent" in done.stderr


async def test_the_guide_says_what_is_in_force_now_with_the_persons_notes(connect, service, project):
    agent = await connect(
        {"timeout": "7", "memory": "300", "allow_imports": "json,math", "allow_host": ("api.own.test",)}
    )
    first = await agent.guide()
    for words in (
        "Level: Jail",
        "Python, JavaScript, TypeScript, Bash",
        "7 s, 300 MB",
        "only json, math",
        "hosts: api.own.test.",
        "$TMPDIR",
    ):
        assert words in first
    assert "Notes from the person" not in first

    service.agents.notes_path.write_bytes("Préférez polars.\r\n".encode("utf-16"))
    await service.network.allow(project, ["more.own.test"])
    guide = await agent.guide()
    assert guide.endswith("## Notes from the person\n\nPréférez polars.\n") and "api.own.test, more.own.test" in guide
    assert [prompt.name for prompt in (await agent.client.list_prompts()).prompts] == ["guide"]
    assert [resource.uri for resource in (await agent.client.list_resources()).resources] == ["helse://guide"]
    assert (await agent.client.get_prompt("guide")).messages[0].content.text == guide
    with pytest.raises(mcp.MCPError, match="There is only helse://guide"):
        await agent.client.read_resource("file:///a")


async def test_a_database_is_on_offer_for_just_as_long_as_the_person_has_it_set_up(agent, service, project, tmp_path):
    sqlite3.connect(tmp_path / "shop.db").execute("CREATE TABLE t (a)").connection.close()
    assert "shop" in await agent.error("query_database", name="shop", sql="SELECT 1")
    await service.tools.setup.add_database(
        DatabaseSource("shop", f"sqlite:///{tmp_path}/shop.db"), project, check=False
    )
    assert (await agent.call("query_database", name="shop", sql="SELECT 1")).structured_content["rows"] == [[1]]
    await service.tools.setup.remove_database("shop")
    assert "shop" in await agent.error("query_database", name="shop", sql="SELECT 1")


async def test_an_agent_can_be_kept_to_the_databases_and_tools_that_are_named(connect, service, project, tmp_path):
    sqlite3.connect(tmp_path / "shop.db").execute("CREATE TABLE t (a)").connection.close()
    await service.tools.setup.add_database(
        DatabaseSource("shop", f"sqlite:///{tmp_path}/shop.db"), project, check=False
    )
    await service.tools.setup.save_server(Server("notes", ("unused",), tools=(Tool("add", "", {}),), chosen=("add",)))
    await service.tools.setup.set_search("searxng", "http://search.own.test")

    bare = await connect(only_named=True)
    assert 'no database "shop"' in await bare.error("query_database", name="shop", sql="SELECT 1")
    assert "no tool notes__add" in await bare.error("notes__add")
    guide = await bare.guide()
    assert "shop" not in guide and "notes__" not in guide and "add `--tool web_search`" in guide

    guide = await (await connect({"database": ("shop",), "tool": ("web_search",)}, only_named=True)).guide()
    assert "`shop`" in guide and "notes__" not in guide and "`web_search` uses SearXNG" in guide


async def test_an_attached_servers_tools_are_offered_on_with_their_images(agent, service):
    chosen = ("add", "picture")
    tools = tuple(Tool(name, "", {}) for name in chosen)
    command = (sys.executable, str(NOTES))
    await service.tools.setup.save_server(Server("notes", command, tools=tools, chosen=chosen))

    assert [tool.name for tool in (await agent.client.list_tools()).tools][-2:] == ["notes__add", "notes__picture"]
    assert (await agent.call("notes__add", a=1, b=2)).structured_content == {"result": 3}
    assert [block.type for block in (await agent.call("notes__picture")).content] == ["image"]


@pytest.mark.parametrize("client", CLIENTS)
def test_a_snippet_holds_any_path_exactly(client):
    odd = "/a b/\"q\"/'$(x)'/é😀\\\x7f\n"
    text = snippet(
        client, ["--project", odd], {"HELSE_HOME": odd, "HELSE_PASSPHRASE": "private", "E2B_API_KEY": "private"}
    )
    if client == "claude-code":
        words = shlex.split(text)
        server = {"args": words, "env": dict([words[words.index("--env") + 1].split("=", 1)])}
    else:
        ((_, servers),) = (tomllib if client == "codex" else json).loads(text).items()
        server = servers["helse"]
    assert server["args"][-3:] == ["mcp", "--project", odd] and server["env"] == {"HELSE_HOME": odd}


async def test_the_printed_snippet_starts_a_server_with_those_options(helse, agents, project, jail, service):
    (project / "here").touch()
    printed = helse(
        "mcp", "--snippet", "cursor", "--project", ".", "--level", jail, "-y", "--no-validation", "--timeout", "9"
    )
    server = mcp.StdioServerParameters(**json.loads(printed.stdout)["mcpServers"]["helse"], cwd="/")
    agents.append(agent := Agent(mcp.Client(server)))
    result = await (await agent.opened()).shell("ls")
    policy = (await service.history.get(result["id"])).policy
    assert (result["stdout"], policy.timeout_s, policy.validation) == ("here\n", 9, False)
