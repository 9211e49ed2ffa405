"""An MCP server to attach."""

from pathlib import Path

from helse_desktop.access.tools.attached.server import Server
from helse_desktop.access.tools.tool import Tool

NOTES = Path(__file__).with_name("notes_server.py")


def known(name, command, *tools, **more):
    """A server as it is saved, without the cost of asking it."""
    return Server(
        name, tuple(map(str, command)), tools=tuple(Tool(tool, "", {}) for tool in tools), chosen=tools, **more
    )
