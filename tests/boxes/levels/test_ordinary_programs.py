"""The contract, part 1: ordinary programs behave as they do outside."""

import textwrap

import pytest

from helse_desktop.model.events import Output, Stage, StageFinished, Status
from tests.support.programs import needs
from tests.support.running import printed

EVERYDAY = """
import asyncio, getpass, multiprocessing, os, socket, sqlite3, subprocess, sys, tempfile, threading
from concurrent.futures import ProcessPoolExecutor

def square(n):
    return n * n

async def echo():
    async def serve(reader, writer):
        writer.write(await reader.readline())
        writer.close()
    server = await asyncio.start_server(serve, "localhost", 0, family=socket.AF_INET)
    reader, writer = await asyncio.open_connection(*server.sockets[0].getsockname())
    writer.write(b"loop\\n")
    return (await reader.readline()).decode().strip()

if __name__ == "__main__":
    barrier = threading.Barrier(100)
    threads = [threading.Thread(target=barrier.wait) for _ in range(100)]
    [thread.start() for thread in threads], [thread.join() for thread in threads]
    for method in ("fork", "spawn"):
        with ProcessPoolExecutor(2, multiprocessing.get_context(method)) as pool:
            print(method, list(pool.map(square, range(3))))
    with multiprocessing.Manager() as manager:
        print(dict(manager.dict(shared=1)))
    print(asyncio.run(echo()))
    print(subprocess.check_output("yes | head -n 1 | awk '{print $1}' > /dev/stdout", shell=True, text=True).strip())
    with tempfile.NamedTemporaryFile() as file:
        sqlite3.connect(file.name).execute("create table t(a)")
    open(os.path.expanduser("~/.cache-of-some-tool"), "w").close()
    print(bool(getpass.getuser()), sys.argv[1:])
"""


async def test_threads_processes_loops_subprocesses_temporary_files_and_arguments_work(run, level):
    result = await run(EVERYDAY, level=level, args=["a b", "--flag", "blå", "$HOME", ""])
    assert (result.status, result.stderr, result.changes) == (Status.OK, "", ())
    assert result.stdout.splitlines() == [
        "fork [0, 1, 4]",
        "spawn [0, 1, 4]",
        "{'shared': 1}",
        "loop",
        "y",
        "True ['a b', '--flag', 'blå', '$HOME', '']",
    ]


async def test_a_traceback_has_the_scripts_name_and_line_and_no_frame_of_ours(run, level, project):
    code = "from __future__ import annotations\n1/0\n"
    (project / "report.py").write_text(code)
    result = await run(code, level=level, path=project / "report.py")
    frames = [line for line in result.stderr.splitlines() if line.startswith("  File")]
    assert (result.status, result.exit_code, len(frames)) == (Status.FAILED, 1, 1)
    assert frames[0].endswith('/report.py", line 2, in <module>')


async def test_pasted_code_imports_the_projects_modules_and_is_not_among_its_files(run, level, project):
    (project / "helpers.py").write_text("ANSWER = 42\n")
    result = await run("import helpers, os\nprint(helpers.ANSWER, os.listdir())", level=level)
    assert (result.stdout, result.changes) == ("42 ['helpers.py']\n", ())


@pytest.mark.parametrize(
    "code",
    [
        "from pathlib import Path\nprint((Path(__file__).parent / 'data.txt').read_text())",
        '#!/bin/bash\ncd "$(dirname "$0")" && cat data.txt && echo',
    ],
    ids=["python", "bash"],
)
async def test_pasted_code_that_asks_where_it_is_finds_the_project(run, level, project, code):
    (project / "data.txt").write_text("found")
    (project / "script.py").write_text("the project's own file")
    result = await run(code, level=level)
    assert (result.stdout, result.changes) == ("found\n", ())


async def test_the_approved_text_runs_and_not_the_file_as_it_is_by_then(run, level, project):
    (project / "tool").mkdir()
    (project / "tool/main.py").write_text("print('on disk')")
    (project / "tool/sibling.py").write_text("NAME = 'sibling'")
    result = await run("import sibling\nprint(sibling.NAME)", level=level, path=project / "tool/main.py")
    assert (result.stdout, result.changes) == ("sibling\n", ())
    assert (project / "tool/main.py").read_text() == "print('on disk')"


async def test_a_coding_comment_cannot_make_python_read_other_code_than_was_audited(run, jail):
    result = await run("# coding: utf-7\n# +AAo-print('hidden')\nprint('blå')", level=jail)
    assert result.stdout == "blå\n"


async def test_output_shows_at_once_and_in_order(run, level):
    live = await run.start("print('first'); input(); 1/0", level=level)
    assert await printed(live, "first\n") == "first\n"
    await live.write(b"\n")
    assert (await printed(live, "ZeroDivisionError")).startswith("first\nTraceback")
    assert (await live.wait()).exit_code == 1


async def test_a_prompt_shows_before_its_answer_is_typed(run, level):
    live = await run.start("print(int(input('n? ')) * 2)", level=level)
    await printed(live, "n? ")
    await live.write(b"21\n")
    assert (await live.wait()).stdout == "n? 42\n"


async def test_with_no_input_a_read_ends_at_once(run, level):
    result = await run("input()", level=level)
    assert result.status is Status.FAILED
    assert "EOFError" in result.stderr


async def test_large_input_arrives_whole_and_unread_input_does_no_harm(run, level):
    data = bytes(range(256)) * 20_000
    assert (await run("import sys; print(len(sys.stdin.buffer.read()))", level=level, stdin=data)).stdout == "5120000\n"
    assert (await run("print('done')", level=level, stdin=data)).stdout == "done\n"


async def test_a_character_split_between_writes_is_whole_and_bad_bytes_lose_nothing(run, level, service):
    code = r"import os, time; os.write(1, b'bl\xc3'); time.sleep(0.2); os.write(1, b'\xa5\n\xff after\xe2')"
    live = await run.start(code, level=level)
    shown = [event.text async for batch in live.follow() for event in batch if isinstance(event, Output)]
    assert "".join(shown) == "blå\n\ufffd after\ufffd"
    assert (await service.history.get(live.id)).stdout == "blå\n\ufffd after\ufffd"


@pytest.mark.parametrize(
    ("code", "exit_code"),
    [("import sys; sys.exit(137)", 137), ("import os; os.kill(os.getpid(), 9)", 137), ("import os; os.abort()", 134)],
)
async def test_a_program_that_exits_137_or_dies_by_a_signal_has_merely_failed(run, level, code, exit_code):
    result = await run(code, level=level)
    assert (result.status, result.exit_code, result.changes) == (Status.FAILED, exit_code, ())


async def test_the_end_of_a_pipeline_that_outlives_the_shell_still_prints(run, level):
    result = await run("exec > >(cat)\necho through", level=level, language="bash")
    assert result.stdout == "through\n"


async def test_the_five_stages_are_timed_and_usage_is_measured(run, level):
    code = "import time\nheld = b'x' * (80 << 20)\nwhile time.process_time() < 0.2: pass"
    live = await run.start(code, level=level)
    stages = [event.stage async for batch in live.follow() for event in batch if isinstance(event, StageFinished)]
    result = await live.wait()
    assert stages == list(Stage)
    assert set(result.timings_ms) == {*map(str, Stage), "total"}
    assert 80 <= result.peak_memory_mb < 130
    assert result.cpu_s >= 0.15


JAVASCRIPT = {
    "commonjs": "const { half } = require('./lib.cjs'); console.log(half(Number(process.argv[2])), require.main === module);",
    "module": "import { half } from './lib.cjs';\nconsole.log(await Promise.resolve(half(Number(process.argv[2]))), true);",
    "worker": """
        const { Worker, isMainThread, parentPort } = require("node:worker_threads");
        if (isMainThread) new Worker(__filename).on("message", (n) => console.log(n, true));
        else parentPort.postMessage(21);
    """,
}


@needs("node")
@pytest.mark.parametrize("kind", JAVASCRIPT)
async def test_javascript_runs_whatever_the_package_says(run, level, project, kind):
    (project / "lib.cjs").write_text("exports.half = (n) => n / 2;")
    (project / "package.json").write_text('{"type": "commonjs"}' if kind == "module" else '{"type": "module"}')
    result = await run(textwrap.dedent(JAVASCRIPT[kind]), level=level, args=["42"])
    assert (result.language, result.stdout, result.stderr, result.changes) == ("javascript", "21 true\n", "", ())


@needs("node")
async def test_a_js_file_that_is_a_module_keeps_its_name(run, level, project):
    code = "import os from 'node:os';\nthrow new Error(typeof os);\n"
    (project / "tool.js").write_text(code)
    result = await run(code, level=level, path=project / "tool.js")
    assert "Error: object" in result.stderr
    assert "/tool.js:2" in result.stderr


@needs("esbuild", "node")
@pytest.mark.parametrize("ending", ["throw new Error('here');", "await Promise.reject(new Error('here'));"])
async def test_typescript_imports_project_files_and_keeps_its_line_numbers(run, level, project, ending):
    (project / "shapes.ts").write_text("export enum Shape { Square = 4 }\n")
    code = f"import {{ Shape }} from './shapes.ts';\ninterface A {{\n  n: number;\n}}\nconsole.log(Shape.Square as number);\n{ending}\n"
    (project / "main.ts").write_text(code)
    result = await run(code, level=level, path=project / "main.ts")
    assert (result.stdout, result.exit_code) == ("4\n", 1)
    assert "/main.ts:6" in result.stderr


@needs("esbuild", "node")
async def test_pasted_typescript_is_recognised(run, level):
    result = await run("const double = (n: number): number => n * 2;\nconsole.log(double(21));", level=level)
    assert (result.language, result.stdout, result.stderr) == ("typescript", "42\n", "")


@pytest.mark.parametrize("shebang", ["#!/bin/bash -e", "#!/usr/bin/env -S bash -euo pipefail"])
async def test_a_shell_script_keeps_the_options_of_its_first_line_and_can_ask_for_colours(run, jail, shebang):
    result = await run(f"{shebang}\nclear >/dev/null; tput colors\ncd absent\necho went on", level=jail)
    assert (result.exit_code, result.stdout) == (1, "256\n")
