"""A package index and an npm registry on loopback, and the tiny packages that they serve."""

import base64
import hashlib
import io
import json
import os
import tarfile
import threading
import zipfile
from datetime import UTC, datetime, timedelta
from urllib.parse import unquote, urlsplit

import pytest

from tests.support.web import Web

_OUTSIDE_SETTINGS = ("pip_", "uv_", "npm_config_", "http_proxy", "https_proxy", "all_proxy", "no_proxy")


def wheel(name, version="1.0", *, code=None, requires=(), command=False, files=None):
    """Its file name and its bytes. The module has `VERSION`, and a `main` that prints it."""
    module = name.replace("-", "_")
    about = f"{module}-{version}.dist-info"
    needs = "".join(f"Requires-Dist: {each}\n" for each in requires)
    content = {
        f"{module}/__init__.py": code or f"VERSION = {version!r}\ndef main():\n    print({name!r}, VERSION)\n",
        f"{about}/METADATA": f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n{needs}",
        f"{about}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        **({f"{about}/entry_points.txt": f"[console_scripts]\n{name} = {module}:main\n"} if command else {}),
        **(files or {}),
    }
    content[f"{about}/RECORD"] = "".join(f"{path},,\n" for path in [*content, f"{about}/RECORD"])
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w") as archive:
        for path, text in content.items():
            archive.writestr(path, text)
    return f"{module}-{version}-py3-none-any.whl", data.getvalue()


def source_package(name, build_code):
    """One whose build runs `build_code`. What that leaves in `SEEN` becomes the module's `SEEN`."""
    file_name, data = wheel(name, code="from .seen import SEEN\n")
    backend = (
        "import os, zipfile\n"
        "def build_wheel(folder, config_settings=None, metadata_directory=None):\n"
        f"    scope = {{}}; exec({build_code!r}, scope); path = os.path.join(folder, {file_name!r})\n"
        f"    with open(path, 'wb') as file: file.write({data!r})\n"
        "    with zipfile.ZipFile(path, 'a') as archive:\n"
        f"        archive.writestr('{name}/seen.py', 'SEEN = %r' % (scope['SEEN'],))\n"
        f"    return {file_name!r}\n"
    )
    settings = '[build-system]\nrequires = []\nbuild-backend = "backend"\nbackend-path = ["."]\n'
    return f"{name}-1.0.tar.gz", tarball(f"{name}-1.0", {"backend.py": backend, "pyproject.toml": settings})


def tarball(top, files):
    data = io.BytesIO()
    with tarfile.open(fileobj=data, mode="w:gz") as archive:
        for path, text in files.items():
            entry = tarfile.TarInfo(f"{top}/{path}")
            entry.size, entry.mode = len(text.encode()), 0o755
            archive.addfile(entry, io.BytesIO(text.encode()))
    return data.getvalue()


def days_ago(days):
    return f"{datetime.now(UTC) - timedelta(days):%Y-%m-%dT%H:%M:%S.%fZ}"


class PackageServer(Web):
    """An index under /simple/ and a registry under /npm/. It also answers as a proxy, for any host's name."""

    def __init__(self, tls=None):
        super().__init__(tls)
        self.origin = f"{'https' if tls else 'http'}://127.0.0.1:{self.port}"
        self.index_url, self.registry_url = f"{self.origin}/simple/", f"{self.origin}/npm/"
        self.authorization = None
        self.answering = threading.Event()
        self.answering.set()
        self._files, self._npm, self._dates = {}, {}, {}
        self.fallback = self._answer

    def add(self, *packages, age_days=None):
        """A package with an age gets a page in JSON, as on an index that gives dates."""
        self._files.update(packages)
        self._dates.update({name: days_ago(age_days) for name, _ in packages if age_days is not None})

    def add_npm(self, name, files, version="1.0.0", age_days=400, **manifest):
        manifest = {"name": name, "version": version, **manifest}
        data = tarball("package", {"package.json": json.dumps(manifest), **files})
        file_name = f"npm-{len(self._files)}.tgz"
        self._files[file_name] = data
        self._dates[name, version] = days_ago(age_days)
        integrity = "sha512-" + base64.b64encode(hashlib.sha512(data).digest()).decode()
        dist = {"tarball": f"{self.registry_url}{file_name}", "integrity": integrity}
        self._npm.setdefault(name, {})[version] = {**manifest, "dist": dist, "hasInstallScript": "scripts" in manifest}

    def downloads(self):
        """The files that were asked for. uv may ask for one several times."""
        return sorted({seen.path.rpartition("/")[2] for seen in self.seen if seen.path.endswith((".whl", "gz"))})

    def stop(self):
        self.answering.set()
        super().stop()

    def _answer(self, request):
        self.answering.wait()
        area, _, name = unquote(urlsplit(request.path).path).strip("/").partition("/")
        files = [file for file in self._files if file.startswith(name.replace("-", "_") + "-")]
        if self.authorization and request.headers["Authorization"] != self.authorization:
            request.reply(status=401, headers={"WWW-Authenticate": "Basic"})
        elif name in self._files:
            request.reply(self._files[name])
        elif area == "simple" and files and files[0] in self._dates and "json" in request.headers["Accept"]:
            listed = [{"filename": f, "url": f"/files/{f}", "hashes": {}, "upload-time": self._dates[f]} for f in files]
            page = json.dumps({"meta": {"api-version": "1.1"}, "name": name, "files": listed})
            request.reply(page.encode(), headers={"Content-Type": "application/vnd.pypi.simple.v1+json"})
        elif area == "simple" and files:
            links = "".join(f'<a href="/files/{file}">{file}</a>' for file in files)
            request.reply(f"<!DOCTYPE html>{links}".encode(), headers={"Content-Type": "text/html"})
        elif area == "npm" and (versions := self._npm.get(name)):
            about = {"name": name, "versions": versions, "dist-tags": {"latest": max(versions)}}
            about["time"] = {version: self._dates[name, version] for version in versions}
            request.reply(json.dumps(about).encode(), headers={"Content-Type": "application/json"})
        else:
            request.reply(status=404)


@pytest.fixture
def index(monkeypatch, tmp_path):
    """The only place that pip and npm know of. Ask for it before the service, which copies the environment."""
    for name in list(os.environ):
        if name.lower().startswith(_OUTSIDE_SETTINGS):
            monkeypatch.delenv(name)
    server = PackageServer()
    settings = {
        "PIP_CONFIG_FILE": os.devnull,
        "PIP_INDEX_URL": server.index_url,
        "PIP_RETRIES": "0",
        "NETRC": tmp_path / "netrc",
        "npm_config_registry": server.registry_url,
        "npm_config_userconfig": tmp_path / "npmrc",
        "npm_config_globalconfig": tmp_path / "shared-npmrc",
    }
    for name, value in settings.items():
        monkeypatch.setenv(name, str(value))
    yield server
    server.stop()
