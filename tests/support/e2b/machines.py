"""The stand-in's hardware: one container for each base image, and the machines that `guest/boot.py` starts in it."""

import asyncio
import contextlib
import json
import shutil
import tempfile
from pathlib import Path

import docker

_LINE_BYTES = 1 << 28


class Machine:
    def __init__(self, door, lifeline):
        self._door = door
        self._lifeline = lifeline

    async def call(self, method, request, user="user", timeout_s=None):
        """envd's answers, as they come. They just stop when the machine ends."""
        reader, writer = await asyncio.open_unix_connection(self._door, limit=_LINE_BYTES)
        try:
            call = {"method": method, "request": request, "user": user, "timeout_s": timeout_s}
            writer.write(json.dumps(call).encode() + b"\n")
            while (line := await reader.readline()).endswith(b"\n"):
                yield line
        finally:
            writer.transport.abort()

    async def ask(self, method, request, user="user"):
        async with contextlib.aclosing(self.call(method, request, user)) as answers:
            async for line in answers:
                return json.loads(line)
        raise ConnectionError("The machine has ended.")

    async def stop(self):
        """Returns once none of its processes is left."""
        reader, writer = self._lifeline
        writer.write_eof()
        await reader.read()
        writer.close()
        self._door.unlink()


class Machines:
    def __init__(self, environ):
        self._api = docker.APIClient(environ["DOCKER_HOST"], version="auto")
        self._build_network = environ.get("HELSE_BUILD_NETWORK") or "bridge"
        self._folder = Path(tempfile.mkdtemp(prefix="e2b-"))
        self._hosts = {}
        self._turn = asyncio.Lock()

    async def start(self, name, image, *, layer="", envs=None, is_build=False):
        """A build has the network, and its files can be the `layer` of later machines. No other has a network."""
        async with self._turn:
            if image not in self._hosts:
                self._hosts[image] = await self._start_host(image)
        doors = self._hosts[image][1]
        reader, writer = await asyncio.open_unix_connection(doors / "boot")
        order = {"id": name, "layer": layer, "envs": envs or {}, "is_build": is_build}
        writer.write(json.dumps(order).encode() + b"\n")
        assert await reader.readline() == b"ready\n", self._api.logs(self._hosts[image][0]).decode()
        return Machine(doors / name, (reader, writer))

    def environment_of(self, image):
        return dict(entry.split("=", 1) for entry in self._api.inspect_image(image)["Config"]["Env"] or ())

    async def close(self):
        for _, _, lifeline in self._hosts.values():
            lifeline.close()
        self._api.close()
        shutil.rmtree(self._folder)

    async def _start_host(self, image):
        doors = Path(tempfile.mkdtemp(dir=self._folder))
        host = self._api.create_host_config(
            binds=[f"{doors}:/doors", f"{Path(__file__).parent / 'guest'}:/stand-in:ro"],
            tmpfs={"/layers": "exec,suid"},
            cap_add=["SYS_ADMIN", "NET_ADMIN"],
            security_opt=["seccomp=unconfined", "apparmor=unconfined"],
            network_mode=self._build_network,
            mem_limit="4g",
            pids_limit=8192,
            auto_remove=True,
        )
        command = ["python3", "-B", "/stand-in/boot.py"]
        container = await asyncio.to_thread(self._api.create_container, image, command, host_config=host)
        await asyncio.to_thread(self._api.start, container)
        async with asyncio.timeout(60):
            while True:
                with contextlib.suppress(OSError):
                    return container, doors, (await asyncio.open_unix_connection(doors / "boot"))[1]
                await asyncio.sleep(0.02)
