"""Fixtures and verbs for tests of images: the engine, a project with a Dockerfile, and a registry on loopback."""

import contextlib
import hashlib
import io
import os
import shutil
import socket
import subprocess
import tarfile
import uuid

import docker.errors
import pytest

from helse_desktop.base.errors import UnavailableError
from helse_desktop.boxes.engine.discovery import Engines
from helse_desktop.boxes.images.names import project_image_name
from tests.support.running import wait_until

BASE = "python:3.11-slim"


@pytest.fixture
def engine(helse_home):
    with contextlib.closing(Engines(os.environ)) as engines:
        try:
            found = engines.connect()
        except UnavailableError as error:
            pytest.skip(f"{error.problem} The tests use only the engine that DOCKER_HOST names.")
        if not found.api.images(BASE):
            pytest.skip(f"The engine has no {BASE}, and the tests pull from no public registry.")
        yield found


@pytest.fixture
def workshop(engine, project):
    made = Workshop(engine, project)
    yield made
    made.clear()


class Workshop:
    """Makes a test's images and removes them again. Other tests share the engine, so nothing else is touched."""

    def __init__(self, engine, project):
        self.api = engine.api
        self.project = project
        self.name = project_image_name(project)
        self.names = []
        self.containers = []

    def dockerfile(self, *steps, base=BASE):
        path = self.project / "sandbox.Dockerfile"
        path.write_text("\n".join([f"FROM {base}", *steps, ""]))
        return path

    def image_id(self, name=None):
        with contextlib.suppress(docker.errors.NotFound):
            return self.api.inspect_image(name or self.name)["Id"]

    def new_name(self, prefix=""):
        self.names.append(f"{prefix}test-{uuid.uuid4().hex[:12]}")
        return self.names[-1]

    def by_hand(self, *steps, base=BASE, name=None):
        """Build an image as a person would, without Helse."""
        name = name or self.new_name()
        text = "\n".join([f"FROM {base}", f"LABEL unique={uuid.uuid4()}", *steps])
        log = list(self.api.build(fileobj=io.BytesIO(text.encode()), tag=name, rm=True, decode=True))
        assert self.image_id(name), log
        return name

    def without_python(self, name=None, size=1):
        name = name or self.new_name()
        archive, entry = io.BytesIO(), tarfile.TarInfo("data")
        entry.size = size
        with tarfile.open(fileobj=archive, mode="w") as tar:
            tar.addfile(entry, io.BytesIO(os.urandom(size)))
        self.api.import_image_from_data(archive.getvalue(), repository=name)
        return name

    def container(self, image=BASE, command=("true",), **options):
        host_config = self.api.create_host_config(network_mode="none")
        self.containers.append(self.api.create_container(image, command, host_config=host_config, **options)["Id"])
        return self.containers[-1]

    def shell(self, script):
        """What the script prints in the project's image."""
        container = self.container(self.name, ["sh", "-c", script])
        self.api.start(container)
        self.api.wait(container)
        output = self.api.logs(container).decode()
        self.api.remove_container(container)
        return output

    def clear(self):
        for container in self.containers:
            with contextlib.suppress(docker.errors.APIError):
                self.api.remove_container(container, force=True)
        stamped = self.api.images(filters={"label": f"helse.image.name={self.name}"}, quiet=True)
        for name in [*reversed(self.names), *stamped]:
            with contextlib.suppress(docker.errors.APIError):
                self.api.remove_image(name)


class Registry:
    def __init__(self, address, folder, workshop):
        self.address = address
        self._folder = folder
        self._workshop = workshop

    def new_name(self):
        return self._workshop.new_name(f"{self.address}/")

    def publish(self, size=1 << 20):
        """The name of an image, without Python, that only the registry has."""
        name = self._workshop.without_python(self.new_name(), size)
        api = self._workshop.api
        log = list(api.push(name, stream=True, decode=True, auth_config={}))
        assert not any("error" in message for message in log), log
        api.remove_image(name)
        return name

    def damage_largest_layer(self):
        layer = max(self._folder.rglob("data"), key=lambda path: path.stat().st_size)
        content = bytearray(layer.read_bytes())
        content[5000:5032] = hashlib.sha256(content).digest()
        layer.write_bytes(content)


def unused_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def accepts(port):
    with socket.socket() as client:
        return client.connect_ex(("127.0.0.1", port)) == 0


@pytest.fixture
def registry(workshop, tmp_path):
    program = shutil.which("docker-registry") or pytest.skip("docker-registry is not installed.")
    port, folder, config = unused_port(), tmp_path / "registry", tmp_path / "registry.yml"
    config.write_text(
        f"version: 0.1\nstorage: {{filesystem: {{rootdirectory: '{folder}'}}}}\nhttp: {{addr: '127.0.0.1:{port}'}}\n"
    )
    with subprocess.Popen([program, "serve", config], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as server:
        try:
            wait_until(lambda: accepts(port))
            yield Registry(f"127.0.0.1:{port}", folder, workshop)
        finally:
            server.kill()
