"""Speed and memory of the gateway, from inside real boxes to a server on loopback.

    python benchmarks/gateway.py [LEVEL...]      (default: jail docker)

Each figure stands beside the same work done without Helse in the same run.
"""

from __future__ import annotations

import asyncio
import multiprocessing
import os
import socket
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path

import psutil

from helse_desktop.access.credentials.certificates import trusted_certificates
from helse_desktop.access.credentials.definition import Secret
from helse_desktop.access.gateway.authority import Authority
from helse_desktop.access.gateway.box_setup import box_environment, box_files
from helse_desktop.access.hosts import USER_LOOPBACK
from helse_desktop.runs.approval import APPROVED_AHEAD
from helse_desktop.runs.plan import Request
from helse_desktop.service.core import Service

MB = 1_000_000
DOWNLOAD_MB = 1000
CURL = "curl -fsS -o /dev/null -w %{speed_download}"
CROWD = """
import sys, time, urllib.request
from concurrent.futures import ThreadPoolExecutor
started = time.perf_counter()
with ThreadPoolExecutor(200) as pool:
    sizes = list(pool.map(lambda _: len(urllib.request.urlopen(sys.argv[1]).read()), range(200)))
assert sizes == [1_000_000] * 200
print(time.perf_counter() - started)
"""


def serve(listeners: list[socket.socket], trust_file: Path) -> None:
    """GET /N answers N MB. GET /crowd answers 1 MB once 200 are waiting. All but the first listener speak TLS."""
    authority = Authority()
    context, block, crowd = authority.server_context(USER_LOOPBACK), os.urandom(MB), threading.Barrier(200)
    trust_file.write_bytes(authority.certificate_pem)

    def answer(connection: socket.socket, uses_tls: bool) -> None:
        with context.wrap_socket(connection, server_side=True) if uses_tls else connection as stream:
            wanted = stream.recv(65536).split()[1][1:]
            if wanted == b"crowd":
                crowd.wait()
                wanted = b"1"
            stream.sendall(b"HTTP/1.1 200 OK\r\nConnection: close\r\nContent-Length: %d\r\n\r\n" % (int(wanted) * MB))
            for _ in range(int(wanted)):
                stream.sendall(block)

    def accept(listener: socket.socket) -> None:
        while True:
            threading.Thread(target=answer, args=(listener.accept()[0], listener is not listeners[0])).start()

    for listener in listeners[1:]:
        threading.Thread(target=accept, args=(listener,)).start()
    accept(listeners[0])


async def measure(service: Service, code: str, args: tuple[str, ...] = (), **options: object) -> tuple[float, float]:
    """The number that the code prints, and by how many MB Helse's memory grew meanwhile."""
    plan = await service.prepare(Request(code, args=args, options={"timeout": 600, **options}))
    process = psutil.Process()
    before = peak = process.memory_info().rss
    run = await service.start(plan.request, APPROVED_AHEAD)
    while not run.ended:
        peak = max(peak, process.memory_info().rss)
        await asyncio.sleep(0.05)
    result = await run.wait()
    if result.exit_code != 0:
        raise SystemExit(f"{result.message} {result.stderr}")
    return float(result.stdout), (peak - before) / MB


def report(line: str) -> None:
    sys.stdout.write(f"{line}\n")


def outside(*argv: str) -> float:
    return float(subprocess.run(argv, env={"PATH": os.environ["PATH"]}, capture_output=True, check=True).stdout)


async def compare(levels: list[str], ports: list[int], folder: Path) -> None:
    plain, secure, api = (f"{USER_LOOPBACK}:{port}" for port in ports)
    routes = {"plain HTTP": f"http://{plain}", "HTTPS tunnel": f"https://{secure}", "with a secret": f"https://{api}"}
    environ = {**os.environ, "HELSE_HOME": str(folder / "home"), "SSL_CERT_FILE": str(folder / "trust.pem")}
    async with Service(environ) as service:
        await service.secrets.save(Secret("API", hosts=(api,)), os.urandom(20).hex(), launch_only=True)
        for level in levels:
            options = {"level": level, "allow_host": (plain, secure), "secret": ("API",)}
            for name, url in routes.items():
                reach = ("--cacert", environ["SSL_CERT_FILE"], "--connect-to", "::127.0.0.1:")
                direct = outside(*CURL.split(), *reach, f"{url}/{DOWNLOAD_MB}")
                await measure(service, f"{CURL} {url}/1", language="bash", **options)  # Loads the libraries.
                cpu_before_s = time.process_time()
                speed, growth = await measure(service, f"{CURL} {url}/{DOWNLOAD_MB}", language="bash", **options)
                cpu_s = time.process_time() - cpu_before_s
                report(
                    f"{level:7}1 GB, {name:14}{speed / MB:5.0f} MB/s, {speed / direct:.2f} of direct"
                    f" ({direct / MB:.0f} MB/s); memory +{growth:.0f} MB; CPU {cpu_s:.1f} s"
                )
            direct = outside(sys.executable, "-c", CROWD, f"http://127.0.0.1:{ports[0]}/crowd")
            taken, growth = await measure(service, CROWD, (f"http://{plain}/crowd",), language="python", **options)
            report(
                f"{level:7}200 connections of 1 MB at once: {taken:.2f} s, {taken / direct:.1f} times direct"
                f" ({direct:.2f} s); memory +{growth:.0f} MB"
            )


def compare_node_start(folder: Path) -> None:
    for name, data in box_files(trusted_certificates({})).items():
        (folder / name).write_bytes(data)
    (script := folder / "quiet.js").write_text("console.log(1)")
    bare, prepared = [], []
    for _ in range(40):
        for times, env in ((bare, {}), (prepared, box_environment(1, str(folder)))):
            started = time.perf_counter()
            subprocess.run(["node", script], env={"PATH": os.environ["PATH"], **env}, capture_output=True, check=True)
            times.append((time.perf_counter() - started) * 1000)
    without, with_preload = statistics.median(bare), statistics.median(prepared)
    report(f"Node's start, preloaded: {with_preload:.1f} ms, {with_preload / without:.2f} times {without:.1f} ms")


def main() -> None:
    listeners = [socket.create_server(("127.0.0.1", 0), backlog=512) for _ in range(3)]
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        server = multiprocessing.Process(target=serve, args=(listeners, folder / "trust.pem"), daemon=True)
        server.start()
        try:
            compare_node_start(folder)
            ports = [listener.getsockname()[1] for listener in listeners]
            asyncio.run(compare(sys.argv[1:] or ["jail", "docker"], ports, folder))
        finally:
            server.kill()


if __name__ == "__main__":
    main()
