"""What a run costs, beside running the same code unprotected and beside other sandboxes.

    python benchmarks/runs.py [ROUNDS] [WORD...]

Each round takes every contender once, in a shuffled order, a second apart. A contender that is not installed is left
out: llm-sandbox and pandas must be importable, and `srt` and `docker` on PATH. With words, such as MCP or Jail, only
the ratios whose first contender has one of them are measured. Each project is a git repository.
"""

import asyncio
import contextlib
import importlib.util
import io
import os
import random
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
import venv
from pathlib import Path

from helse_desktop.base.allocator import share_one_heap
from helse_desktop.model.policy import DEFAULT_IMAGE
from helse_desktop.runs.approval import APPROVED_AHEAD
from helse_desktop.runs.plan import Request
from helse_desktop.service.core import Service

ONE = "print(1)"
PLOT = (
    "import pandas as pd\nimport matplotlib.pyplot as plt\nplt.plot(pd.Series([1, 2]))\nplt.savefig('p.png')\nprint(1)"
)
HELSE = [sys.executable, "-m", "helse_desktop"]
PEER_IMAGE = "helse-benchmark-peer"
# llm-sandbox upgrades pip whenever it opens a container, so give it a wheel to do that from.
PEER_DOCKERFILE = f"FROM {DEFAULT_IMAGE}\nRUN pip download -d /wheels pip\nENV PIP_NO_INDEX=1 PIP_FIND_LINKS=/wheels\n"

# Each ratio: a contender, what it is measured against, and the target.
RATIOS = [
    ("window, Docker", "bare Python", 2),
    ("MCP, Docker", "bare Python", 1.3),
    *((f"{face}, Docker", "llm-sandbox, pooled", 1 / 5) for face in ("window", "MCP")),
    *((f"{face}, Jail", "bare Python", 1.5) for face in ("window", "MCP")),
    ("window, Docker, pandas", "bare Python, pandas", 0.5),
    *((f"helse {verb}, Docker", "docker run --rm", 1.4) for verb in ("run", "exec")),
    *((f"helse {verb}, Jail", "srt", 0.6) for verb in ("run", "exec")),
]


def command(folder, *argv):
    async def once():
        started = time.perf_counter()
        pipe = asyncio.subprocess.PIPE
        process = await asyncio.create_subprocess_exec(*argv, cwd=folder, stdin=pipe, stdout=pipe, stderr=pipe)
        stdout, stderr = await process.communicate(b"")
        assert stdout == b"1\n", stderr
        return time.perf_counter() - started

    return once


async def window(stack, project, level, code, reading_s=0):
    """What the window does between Run and the stored result. It plans once more, in case anything has changed."""
    service = await stack.enter_async_context(Service(stays_open=True))
    request = Request(code, project=project, options={"level": level})
    service.expect(await service.prepare(request))

    async def once():
        started = time.perf_counter()
        result = await (await service.start(request, APPROVED_AHEAD, can_ask=True)).wait()
        took = time.perf_counter() - started
        assert result.stdout == "1\n", result
        await asyncio.sleep(reading_s)
        return took

    return once


async def agent(stack, project, level):
    import mcp

    arguments = [*HELSE[1:], "mcp", "--yes", "--level", level, "--project", str(project)]
    server = mcp.StdioServerParameters(command=HELSE[0], args=arguments, env=dict(os.environ))
    client = await stack.enter_async_context(mcp.Client(server))

    async def once():
        started = time.perf_counter()
        answer = await client.call_tool("run_code", {"code": ONE})
        assert answer.structured_content["stdout"] == "1\n", answer
        return time.perf_counter() - started

    return once


def llm_sandbox_pool(stack):
    import docker
    from llm_sandbox import SandboxSession
    from llm_sandbox.pool import PoolConfig, create_pool_manager

    images = docker.from_env().images
    network = os.environ.get("HELSE_BUILD_NETWORK")
    images.build(fileobj=io.BytesIO(PEER_DOCKERFILE.encode()), tag=PEER_IMAGE, network_mode=network, rm=True)
    stack.callback(images.remove, PEER_IMAGE, force=True)
    pool = create_pool_manager(
        backend="docker",
        config=PoolConfig(min_pool_size=1, max_pool_size=1),
        lang="python",
        image=PEER_IMAGE,
        keep_template=True,
        runtime_configs={"network_mode": "none", "stop_signal": "SIGKILL"},
    )
    stack.callback(pool.close)

    async def once():
        started = time.perf_counter()
        with SandboxSession(pool=pool) as session:
            assert session.run(ONE).stdout.strip() == "1"
        return time.perf_counter() - started

    return once


async def gather_contenders(stack, top, wanted):
    def project():
        folder = Path(tempfile.mkdtemp(dir=top))
        (folder / "data.csv").write_text("a,b\n1,2\n")
        for words in ("init -q", "add .", "-c user.name=A -c user.email=a@example.org commit -qm First"):
            subprocess.run(["git", *words.split()], cwd=folder, check=True)
        return folder

    async with Service() as service:
        levels = [level for level, probe in (await service.probe()).items() if probe.available]
    venv.create(f"{top}/bare", symlinks=True)  # A version manager's shim, or a .pth file, would flatter us.
    python = f"{top}/bare/bin/python"
    os.environ["PATH"] = f"{top}/bare/bin{os.pathsep}{os.environ['PATH']}"  # So that Jail runs that same Python.
    contenders = {"bare Python": command(project(), python, "-c", ONE)}
    for level in (level for level in levels if level in ("jail", "docker")):
        if (name := f"window, {level.label}") in wanted:
            contenders[name] = await window(stack, project(), level, ONE)
        if (name := f"MCP, {level.label}") in wanted:
            contenders[name] = await agent(stack, project(), level)
        for verb, *words in (("run", "-c", ONE), ("exec", "--", "python3", "-c", ONE)):
            contenders[f"helse {verb}, {level.label}"] = command(
                project(), *HELSE, verb, "-y", "--level", level, *words
            )
    if shutil.which("srt"):
        contenders["srt"] = command(project(), "srt", "-c", f"{python} -c '{ONE}'")
    if "docker" in levels and shutil.which("docker"):
        run = ["docker", "run", "--rm", "--network=none", DEFAULT_IMAGE, "python3", "-c", ONE]
        contenders["docker run --rm"] = command(project(), *run)
    if "docker" in levels and "llm-sandbox, pooled" in wanted and importlib.util.find_spec("llm_sandbox"):
        contenders["llm-sandbox, pooled"] = llm_sandbox_pool(stack)
    if "docker" in levels and "bare Python, pandas" in wanted and importlib.util.find_spec("pandas"):
        contenders["bare Python, pandas"] = command(project(), sys.executable, "-c", PLOT)
        contenders["window, Docker, pandas"] = await window(stack, project(), "docker", PLOT, reading_s=2)
    return {name: once for name, once in contenders.items() if name in wanted}


async def measure(rounds, wanted):
    async with contextlib.AsyncExitStack() as stack:
        top = stack.enter_context(tempfile.TemporaryDirectory())
        os.environ["HELSE_HOME"] = f"{top}/helse"
        os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
        contenders = await gather_contenders(stack, top, wanted)
        times = {name: [] for name in contenders}
        shuffler = random.Random(0)
        for _ in range(rounds + 1):
            for name in shuffler.sample(list(contenders), len(contenders)):
                await asyncio.sleep(1)
                times[name].append(await contenders[name]())
    return {name: statistics.median(taken[1:]) for name, taken in times.items()}  # The first round fills caches.


def main(rounds=15, *words):
    chosen = [pair for *pair, _ in RATIOS if not words or any(word in pair[0] for word in words)]
    medians = asyncio.run(measure(int(rounds), {name for pair in chosen for name in pair}))
    for name, median in medians.items():
        print(f"{name:<26}{median * 1000:8.1f} ms")
    for name, baseline, target in RATIOS:
        if name in medians and baseline in medians:
            ratio = medians[name] / medians[baseline]
            print(f"{name} / {baseline}: {ratio:.2f} (target {target:g}: {'met' if ratio <= target else 'missed'})")


if __name__ == "__main__":
    share_one_heap()  # as the window does
    main(*sys.argv[1:])
