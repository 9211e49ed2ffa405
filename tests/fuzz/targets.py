"""What must hold for any bytes that a box or a chat sends to our parsers. None of these opens a connection."""

import asyncio
import contextlib
import json
import math
import re

import h11

from helse_desktop.access.gateway.destinations import Destination, check_head, destination, tunnel_target
from helse_desktop.access.gateway.refusals import RefusalError
from helse_desktop.access.hosts import Target, parse_target
from helse_desktop.auditing.cells import split_cells
from helse_desktop.auditing.notebooks import cells_text, with_cells
from helse_desktop.auditing.python.magics import as_python
from helse_desktop.auditing.recipes import reader_of
from helse_desktop.base.errors import InputError
from helse_desktop.base.text import normalise_newlines, printable
from helse_desktop.boxes.base import BoxLostError
from helse_desktop.boxes.channel import Channel, parse_fields
from helse_desktop.boxes.packages import npm_index, pip_index
from helse_desktop.boxes.packages.index_pages import files_on
from helse_desktop.boxes.packages.minimum_age import cutoff_of
from helse_desktop.boxes.packages.npm_ranges import is_in_range
from helse_desktop.boxes.packages.wheel_tags import Platform
from helse_desktop.boxes.process import SupervisedProcess
from helse_desktop.boxes.sightings import read_sightings
from helse_desktop.cli.terminal_codes import ScreenFilter, TerminalFilter
from helse_desktop.files.git_index import paths_in_index
from helse_desktop.files.tree import is_plain_path
from helse_desktop.guest import frames
from helse_desktop.guest.names import Names
from helse_desktop.model.events import Usage
from helse_desktop.model.languages import Installer
from helse_desktop.model.package_facts import PackageFacts
from helse_desktop.model.titles import title_of_code
from helse_desktop.runs.coding_agents.presets import parse_preset
from helse_desktop.ui.console.transcript import ROW_LENGTH, TextSource, Transcript
from helse_desktop.ui.running.failure import failure_of
from tests.support.answers import understood
from tests.support.past_runs import past_run

PLATFORM = Platform()
JOB = 8
CUT = "|"  # In terminal output, where one chunk ends.
REPORT = {"elapsed_s": 0, "cpu_s": 0, "memory": 0, "peak": 0, "code": 0, "signal": 0, "left_running": 0}


class _Recording:
    """A link that plays back what a box said, and drops what is said to it."""

    def __init__(self, data):
        self.reader, self.writer = asyncio.StreamReader(), self
        self.reader.feed_data(data)
        self.reader.feed_eof()

    def is_closing(self):
        return True

    async def why_lost(self):
        return BoxLostError("It hung up.")

    async def close(self):
        pass


async def follow_a_job_fed_with(data):
    channel = Channel(_Recording(data))
    process = SupervisedProcess(channel)
    try:
        async for item in process.output():
            assert not isinstance(item, Usage) or (item.memory_mb >= 0 and math.isfinite(item.cpu_s))
        return await process.wait()
    finally:
        await channel.close()


def sightings(data):
    with contextlib.suppress(BoxLostError):
        for row in read_sightings(parse_fields(data)).rows:
            assert isinstance(row.process, int)
            assert "\0" not in "".join((row.untrusted_subject, *row.untrusted_argv))


def supervisor_frames(data):
    with contextlib.suppress(BoxLostError):
        exit_ = asyncio.run(follow_a_job_fed_with(data))
        assert type(exit_.code) is int and 0 <= exit_.code <= 255
        assert 0 <= exit_.usage.cpu_s < math.inf


def terminal_codes(data):
    chunks = data.decode(errors="replace").split(CUT)
    shown = "".join(map(TerminalFilter().feed, chunks))
    assert not re.search(r"[\x00-\x07\x0b\x0c\x0e-\x1f\x7f-\x9f]", re.sub(r"\x1b\[[0-9;:]*[mK]", "", shown))
    assert shown == TerminalFilter().feed("".join(chunks))
    for text in (shown, "".join(map(ScreenFilter().feed, chunks))):
        assert not re.search("[\u202a-\u202e\u2066-\u2069]", text)
        for parameters in re.findall(r"\x1b\[([0-9;:]*)m", text):
            attributes = re.sub(r"(?<![^;])[345]8;(5;\d+|2;\d+;\d+;\d+)", "", parameters).split(";")
            assert "8" not in [attribute.partition(":")[0].lstrip("0") for attribute in attributes]

    whole, pieces = Transcript(), Transcript()
    whole.write(TextSource.STDOUT, "".join(chunks))
    for chunk in chunks:
        pieces.write(TextSource.STDOUT, chunk)
    assert whole.text() == pieces.text()
    for line in whole.lines:
        assert len(line.text) <= ROW_LENGTH and len(line.styles or line.text) == len(line.text)
        assert not re.search(r"[\x00-\x08\x0a-\x1f\x7f-\x9f\u2028\u2029\ufdd0\ufdd1]", line.text)


def proxy_requests(data):
    http = h11.Connection(h11.SERVER)
    http.receive_data(data)
    try:
        request = http.next_event()
    except h11.RemoteProtocolError:
        return
    if not isinstance(request, h11.Request):
        return
    for tunnel in (None, Destination(Target("example.test", 443), uses_tls=True)):
        try:
            check_head(request)
            if request.method == b"CONNECT" and tunnel is None:
                target = tunnel_target(request)
            else:
                origin, path = destination(request, tunnel)
                target = origin.target
                assert origin == (tunnel or origin)
                h11.Request(method=request.method, target=path, headers=[("Host", origin.authority)])
        except RefusalError as refusal:
            _check_refusal(refusal.response())
        else:
            assert 0 < target.port < 65536 and parse_target(str(target), None) == target


def _check_refusal(response):
    assert response.partition(b"\r\n\r\n")[0].replace(b"\r\n", b"").decode().isprintable()


def git_index(data):
    with contextlib.suppress(ValueError):
        assert all(b"\0" not in path and len(path) <= len(data) for path in paths_in_index(data))


def agent_presets(data):
    with contextlib.suppress(InputError):
        preset = parse_preset("name", data)
        assert preset.command[0] and all(map(is_plain_path, preset.files))
        assert "\0" not in "".join((*preset.command, *preset.env, *preset.env.values()))


def name_queries(data):
    names = Names()
    reply = names.answer(data)
    assert reply is None or (reply[:2] == data[:2] and names.answer(reply) is None and names.answer(data) == reply)
    assert re.fullmatch(r"[a-z0-9_.-]{1,253}", names.name_of(bytes((127, 77, 0, 1))) or "none")


def chat_answers(data):
    project = {"app.py": b"def f():\r\n    return 1\r\n\r\nprint(f())", "web/a.html": b"<p>\n<p>\n", "b.bin": b"\0\1"}
    with contextlib.suppress(InputError):
        result = understood(data.decode(errors="replace"), project)
        assert {item.number for item in result.items} == {block.number for block in result.answer.blocks}
        assert all(is_plain_path(path) and content != project.get(path) for path, content in result.edits.items())
        assert all(item.remark for item in result.problems)
        assert all(printable(said) == said for said in (result.summary, *result.remarks))


def notebooks(data):
    with contextlib.suppress(InputError):
        text = cells_text(normalise_newlines(data.decode(errors="replace")), "a.ipynb")
        assert as_python(text).count("\n") == text.count("\n")
        assert len(with_cells(text, None)["cells"]) == len(split_cells(text))


def package_indexes(data):
    text = data.decode(errors="replace")
    with contextlib.suppress(InputError):
        cutoff_of(text)
    with contextlib.suppress(ValueError):
        is_in_range((1, 2, 3), text)
    settings = {"uploaded-prior-to": "2026-01-01T00:00:00+00:00", "before": "2026-01-01"}
    blank, found = PackageFacts("a", Installer.PIP, "a"), []
    try:
        files = files_on(text)
    except ValueError:
        files = []
    found.append(pip_index.facts_from(blank, files, (), settings, PLATFORM))
    with contextlib.suppress(ValueError):
        found.append(npm_index.facts_from(blank, text, settings))
    assert all(said.isprintable() for facts in found for said in (facts.title, facts.details, *facts.warnings))


def recipes(data):
    text = data.decode(errors="replace")
    for file in ("Makefile", "package.json"):
        with contextlib.suppress(RecursionError):
            assert all(1 <= line <= text.count("\n") + 1 for line, _ in reader_of(file)(text))


def failures_and_titles(data):
    text = data.decode(errors="replace")
    failure = failure_of(past_run(code=text, stderr=text, stdout=text))
    assert failure is None or (len(failure.untrusted_error) <= 200 and "\n" not in failure.untrusted_error)
    assert len(title := title_of_code(text)) <= 80 and "\n" not in title


def _exited(**changed):
    return frames.encode(frames.EXITED, JOB, json.dumps(REPORT | changed).encode())


# Each target, with the inputs that a fuzzer starts from.
SEEDS = {
    failures_and_titles: [
        b'Traceback (most recent call last):\n  File "a.py", line 1\n  Cell In[1], line 2\n    b\nKeyError: 1',
        b"# /// script\n# ///\n/* == a == */\ndef b_c():\nTypeError: d\n    at /e.js:1:2\nf: line 3: g",
    ],
    recipes: [
        b"A := $(shell b $(C))\nC += ${A} \\\n d\n%.o: %.c ; e $<\n\t@$(A) $$f $@\n",
        b'{"scripts": {\n"a": "b", "c": 1}}',
    ],
    package_indexes: [
        b'<a href="/a-1.0-py3-none-any.whl#x" data-requires-python="&gt;=3" data-upload-time="2020-01-01T00:00:00Z">',
        b'{"files": [{"filename": "a-2.tar.gz", "url": "x", "upload-time": "2020-01-01T00:00:00Z", "yanked": false}]}',
        b'{"versions": {"1.0.0": {"scripts": {}}}, "dist-tags": {"latest": "1.0.0"}, "time": {"1.0.0": "2020-01-01"}}',
        b"^1.2 || >= 2 <3.x || 1 - 2",
        b"P1DT2H",
    ],
    notebooks: [
        b'{"cells": [{"cell_type": "code", "source": ["%%time\\n", "x = !ls {y} $z"], "metadata": {"tags": []}}]}',
        b'{"worksheets": [{"cells": [{"cell_type": "code", "input": "%cd a", "outputs": []}]}], "nbformat": 3}',
        b"# %% [markdown]\n# a\n\n# %% [may fail]\n%%writefile -a b\nc\n# %%\n!a \\\n b\n%env A=$b\nlen?",
    ],
    agent_presets: [
        b'command = ["a"]\nhosts = ["a.test"]\nmemory = 99\nquiet = 1\n[env]\nA = "b"\n[files]\n"a/b" = "c"\n',
    ],
    chat_answers: [
        b"<think>\n```py\n1\n```\n</think>\n### `a/b.py`\n```python\n# ... rest unchanged\n```\n```sh\npython a/b.py\n```",
        b"```diff\n--- a/app.py\n+++ b/app.py\n@@ -9,1 +9,1 @@ def f():\n-    return 1\n+    return 2\n\\ No newline\n```",
        b"a.html\n<<<<<<< SEARCH\n<p>\n=======\n<b>\n>>>>>>> REPLACE\n*** Begin Patch\n*** Delete File: app.py\n",
        b'diff --git a/app.py "b/\\303.py"\nrename from app.py\nrename to c.py\nindex 1234567..89\n',
        "```\nx/\n├── a.js\n└── y/\n    └── package.json\n```\n```js\nf()\n```\n```json\n{}\n```".encode(),
    ],
    git_index: [
        b"DIRC\0\0\0\2\0\0\0\1" + bytes(60) + b"\0\1a\0" + b"TREE\0\0\0\1x" + bytes(20),
        b"DIRC\0\0\0\4\0\0\0\2" + bytes(60) + b"\0\2\0ab\0" + bytes(60) + b"\0\2\1c\0" + bytes(20),
    ],
    name_queries: [b"id\1\0\0\1" + bytes(6) + b"\2Db\7example\4test\0\0" + kind + b"\0\1" for kind in (b"\1", b"\x1c")],
    sightings: [b'{"rows": [["run", 0, "/bin/a", false, "a", "b"], ["read", 1, "/a", true]], "more": true}'],
    supervisor_frames: [
        frames.encode(frames.DATA, JOB + 2, b"out") + frames.encode(frames.CREDIT, JOB + 1, bytes(4)) + _exited(),
        frames.encode(frames.USAGE, JOB, json.dumps(REPORT).encode()) + _exited(code=1000, breach="disk", signal=1e10),
    ],
    terminal_codes: [
        "\x1b[1;0|8;38;5;8m\u202e\x1b[38;2;1;2;3;8;48:5:0m".encode(),
        b"\x1b[1;31mred\x1b[|0m\r\x1b[2K50%\x08\x1b[3D\x1b[9G\n",
        "\x1b]0;title\x07\x1b[38:2::1:2:3må\x1bP$q|\x1b\\\x1b(B\u2028".encode(),
    ],
    proxy_requests: [
        b"CONNECT example.test:443 HTTP/1.1\r\nHost: example.test:443\r\n\r\n",
        b"CONNECT [2001:db8::1]:443 HTTP/1.0\r\n\r\n",
        b"POST http://0xc0.0.02.1:80/a?b HTTP/1.1\r\nHost: 192.0.2.1\r\nContent-Length: 1\r\n\r\nx",
        "GET /a HTTP/1.1\r\nHost: \uff45xample.test.\r\nTransfer-Encoding: chunked\r\n\r\n".encode(),
    ],
}
