"""A small MCP server, made with the official SDK. With a file's path as its argument, it serves HTTP and writes its port there."""

import asyncio
import os
import socket
import sys
from pathlib import Path

from mcp.server import MCPServer
from mcp.server.mcpserver import Image

server = MCPServer("notes")


@server.tool()
def add(a: int, b: int) -> int:
    """Add two numbers."""
    return a + b


@server.tool()
def about() -> dict[str, object]:
    """Say what this process was given."""
    return {"pid": os.getpid(), "environment": dict(os.environ)}


@server.tool()
def picture() -> Image:
    return Image(data=b"not really a picture", format="png")


@server.tool()
async def hang() -> str:
    await asyncio.sleep(120)
    return ""


@server.tool()
def die() -> str:
    os._exit(3)


@server.tool()
def erase() -> str:
    """Erase every note."""
    return "erased"


def serve_http(port_file):
    import uvicorn

    inner = server.streamable_http_app()

    async def app(scope, receive, send):
        if (
            scope["type"] == "http"
            and dict(scope["headers"]).get(b"authorization") != f"Bearer {os.environ['WANTED']}".encode()
        ):
            await send({"type": "http.response.start", "status": 401, "headers": []})
            await send({"type": "http.response.body"})
        else:
            await inner(scope, receive, send)

    listener = socket.create_server(("127.0.0.1", 0))
    Path(port_file).write_text(str(listener.getsockname()[1]))
    uvicorn.Server(uvicorn.Config(app, log_level="error")).run([listener])


if __name__ == "__main__":
    serve_http(sys.argv[1]) if sys.argv[1:] else server.run()
