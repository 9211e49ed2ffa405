"""One tiny package, `greeting`, served as a Python index and as an npm registry would."""

import json

from tests.support.package_servers import tarball, wheel


def serve_greeting(web):
    file_name, packed = wheel("greeting", files={"greeting/__main__.py": "print('pip hello')"})
    manifest = {"name": "greeting", "version": "1.0.0"}
    listing = {
        "name": "greeting",
        "dist-tags": {"latest": "1.0.0"},
        "versions": {"1.0.0": {**manifest, "dist": {"tarball": f"{web.url}/greeting.tgz"}}},
    }
    npm_files = {"package.json": json.dumps(manifest), "index.js": "console.log('npm hello')"}
    pages = {
        "/simple/greeting/": (f'<a href="/{file_name}">{file_name}</a>'.encode(), "text/html"),
        f"/{file_name}": (packed, "application/zip"),
        "/greeting": (json.dumps(listing).encode(), "application/json"),
        "/greeting.tgz": (tarball("package", npm_files), "application/gzip"),
    }
    for path, (body, kind) in pages.items():
        web.routes[path] = lambda request, body=body, kind=kind: request.reply(body, headers={"Content-Type": kind})
