"""A web server in a box, and a visit to its preview."""

import contextlib
import http.client
import socket
from urllib.parse import urlsplit

SERVE = "python3 -m http.server 0 --bind 127.0.0.1 &> ~/served & until grep -qs port ~/served; do sleep 0.02; done"


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def get(url, path="/"):
    with contextlib.closing(http.client.HTTPConnection(urlsplit(url).netloc, timeout=30)) as connection:
        connection.request("GET", path)
        response = connection.getresponse()
        return response.status, response.read()
