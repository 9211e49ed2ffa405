"""One tiny package, `greeting`, served as a Python index and as an npm registry would."""

import io
import json
import tarfile
import zipfile

_WHEEL = "greeting-1.0-py3-none-any.whl"


def serve_greeting(web):
    manifest = {"name": "greeting", "version": "1.0.0"}
    listing = {
        "name": "greeting",
        "dist-tags": {"latest": "1.0.0"},
        "versions": {"1.0.0": {**manifest, "dist": {"tarball": f"{web.url}/greeting.tgz"}}},
    }
    pages = {
        "/simple/greeting/": (f'<a href="/{_WHEEL}">{_WHEEL}</a>'.encode(), "text/html"),
        f"/{_WHEEL}": (_wheel(), "application/zip"),
        "/greeting": (json.dumps(listing).encode(), "application/json"),
        "/greeting.tgz": (_tarball(manifest), "application/gzip"),
    }
    for path, (body, kind) in pages.items():
        web.routes[path] = lambda request, body=body, kind=kind: request.reply(body, headers={"Content-Type": kind})


def _wheel():
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as wheel:
        wheel.writestr("greeting.py", "print('pip hello')")
        wheel.writestr("greeting-1.0.dist-info/METADATA", "Metadata-Version: 2.1\nName: greeting\nVersion: 1.0\n")
        wheel.writestr("greeting-1.0.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
        wheel.writestr("greeting-1.0.dist-info/RECORD", "")
    return packed.getvalue()


def _tarball(manifest):
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w:gz") as archive:
        for name, text in {"package.json": json.dumps(manifest), "index.js": "console.log('npm hello')"}.items():
            entry = tarfile.TarInfo(f"package/{name}")
            entry.size = len(text)
            archive.addfile(entry, io.BytesIO(text.encode()))
    return packed.getvalue()
