"""`python -m tests.support.e2b COMMAND...` runs a command whose E2B is the stand-in."""

import os
import subprocess
import sys

from tests.support.e2b.server import Server

server = Server(os.environ)
try:
    local = {"E2B_DOMAIN": "localhost", "E2B_VOLUME_API_URL": server.url, "NO_PROXY": "127.0.0.1"}
    sys.exit(subprocess.call(sys.argv[1:], env={**os.environ, **local, **server.new_account().environ}))
finally:
    server.stop()
