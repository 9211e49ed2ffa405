"""How fast a project is uploaded to E2B's stand-in, with no delay and with a round trip of 150 ms.

    python benchmarks/e2b_transfers.py [MEGABYTES]

It needs the tests' engine in DOCKER_HOST. The project is random bytes. The time is that of a run on it, less that of a
run on an empty project.
"""

import asyncio
import os
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

from helse_desktop.base.launching import helse_command
from tests.support.e2b.server import Server


async def carry(reader, writer, delay_s):
    loop = asyncio.get_running_loop()
    while data := await reader.read(1 << 22):
        loop.call_later(delay_s, lambda data=data: writer.is_closing() or writer.write(data))
    await asyncio.sleep(delay_s + 0.01)
    writer.close()


async def time_of_a_run(project, environ):
    began = time.monotonic()
    command = (*helse_command(), "run", "--level", "e2b", "--yes", "--quiet", "-c", "pass")
    process = await asyncio.create_subprocess_exec(*command, cwd=project, env=environ)
    assert await process.wait() == 0
    return time.monotonic() - began


async def measure(server, top, round_trip_s):
    async def delay(reader, writer):
        far_reader, far_writer = await asyncio.open_connection("127.0.0.1", int(server.url.rpartition(":")[2]))
        ways = (carry(reader, far_writer, round_trip_s / 2), carry(far_reader, writer, round_trip_s / 2))
        await asyncio.gather(*ways, return_exceptions=True)

    proxy = await asyncio.start_server(delay, "127.0.0.1", 0)
    url = f"http://127.0.0.1:{proxy.sockets[0].getsockname()[1]}"
    environ = {**os.environ, **server.new_account().environ, "E2B_SANDBOX_URL": url, "E2B_DOMAIN": "localhost"}
    environ |= {"NO_PROXY": "127.0.0.1", "HELSE_HOME": str(top / "home")}
    empty, full = [min([await time_of_a_run(top / name, environ) for _ in range(2)]) for name in ("empty", "full")]
    await asyncio.sleep(2 * round_trip_s + 0.1)
    proxy.close()
    return full - empty


def main():
    megabytes = int(sys.argv[1]) if sys.argv[1:] else 100
    server = Server(os.environ)
    try:
        with tempfile.TemporaryDirectory() as folder:
            top = Path(folder)
            for name in ("empty", "full"):
                (top / name).mkdir()
            (top / "full/data").write_bytes(os.urandom(megabytes * 10**6))
            for round_trip_s in (0, 0.15):
                taken_s = asyncio.run(measure(server, top, round_trip_s))
                print(f"{round_trip_s * 1000:3.0f} ms round trip: {megabytes / taken_s:.1f} MB/s")
    finally:
        server.stop()


main()
