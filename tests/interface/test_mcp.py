"""`helse mcp`, through the official client."""

import base64

from tests.interface import samples
from tests.interface.shapes import json_shape, schema_shape
from tests.support.agents import Agent, over_stdio

PNG = base64.b64decode(
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8DwHwAFBQIAX8jx0gAAAABJRU5ErkJggg=="
)


def reply_shape(reply):
    blocks = sorted({block.type for block in reply.content})
    return {"is_error": reply.is_error, "blocks": blocks, "structured": json_shape(reply.structured_content)}


async def test_mcp_server(seen, helse, project, tmp_path, web):
    samples.fill(project)
    (project / "dot.png").write_bytes(PNG)
    samples.add_database(helse, tmp_path)
    host = samples.serve_pages(web)
    assert helse("tool", "search", "searxng", web.url).returncode == 0
    calls = {
        "run_code": {"code": f"{samples.CHANGES}open('new.png', 'wb').write({PNG!r})", "language": "python"},
        "run_code (cell)": {"code": "6 * 7", "keep_variables": True},
        "run_command": {"command": "exit 3", "timeout": 30},
        "audit_code": {"code": samples.CHANGES},
        "write_file": {"path": "a.txt", "content": "one\n"},
        "edit_file": {"path": "a.txt", "old": "one", "new": "two"},
        "read_file": {"path": "a.txt"},
        "read_file (image)": {"path": "dot.png"},
        "read_file (absent)": {"path": "absent.txt"},
        "list_files": {"glob": "a.*"},
        "search_files": {"pattern": "two", "glob": "a.*"},
        "show_changes": {"path": "a.txt"},
        "fetch_url": {"url": f"{web.url}/page"},
        "http_request": {"method": "GET", "url": f"{web.url}/page"},
        "web_search": {"query": "tea"},
        "query_database": {"name": "shop", "sql": "SELECT * FROM orders"},
        "database_schema": {"name": "shop"},
    }
    agent = await Agent(over_stdio(project, "--yes", "--level", "host", "--allow-host", host)).opened()
    try:
        client = agent.client
        seen["tools"] = {
            tool.name: {
                "input": schema_shape(tool.input_schema),
                "output": tool.output_schema and schema_shape(tool.output_schema),
            }
            for tool in (await client.list_tools()).tools
        }
        for name, arguments in calls.items():
            reply = await agent.call(name.split()[0], **arguments)
            assert reply.is_error == ("absent" in name), reply.content
            seen[f"reply of {name}"] = reply_shape(reply)
            if name in ("read_file", "list_files", "search_files"):  # Their text is data, and not a message.
                seen[f"text of {name}"] = reply.content[0].text
        for prompt in (await client.list_prompts()).prompts:
            required = [each.name for each in prompt.arguments or () if each.required]
            messages = [] if required else (await client.get_prompt(prompt.name)).messages
            seen[f"prompt {prompt.name}"] = {"required": required, "blocks": [each.content.type for each in messages]}
        for resource in (await client.list_resources()).resources:
            contents = (await client.read_resource(resource.uri)).contents
            seen[f"resource {resource.uri}"] = [each.mime_type for each in contents]
    finally:
        await agent.close()
    seen.assert_nothing_is_lost()


async def test_sessions(seen, helse, project, jail):
    assert helse("workspace", "create", "notes").returncode == 0
    agent = await Agent(over_stdio(project, "--yes", "--level", jail, "--workspace", "notes")).opened()
    try:
        seen["folder"] = (await agent.shell("test . -ef ~/workspace && echo '~/workspace'"))["stdout"]
        seen.command("session preview", "notes", "8000")
        seen.command("session list")
        seen.command("session stop", "notes")
    finally:
        await agent.close()
    seen.assert_nothing_is_lost()
