"""The MCP SDK's server, with a connection behind it."""

from __future__ import annotations

import contextlib
import re
import secrets
from typing import Any

import anyio
from mcp import MCPError, types
from mcp.server import Server
from mcp.server.context import ServerRequestContext

from helse_desktop.base.errors import HelseError, RefusedError
from helse_desktop.base.text import printable
from helse_desktop.base.version import __version__
from helse_desktop.mcp_server import guide
from helse_desktop.mcp_server.call import AskAgainError
from helse_desktop.mcp_server.clients import fitted
from helse_desktop.mcp_server.connection import Connection
from helse_desktop.service.exports.tools import Tool, ToolResult

Context = ServerRequestContext[Any]

_APPROVE = {"type": "boolean", "title": "Run it", "description": "Approve this one run.", "default": False}
_FORM = {"type": "object", "properties": {"approve": _APPROVE}, "required": ["approve"]}
_MAX_OPEN_QUESTIONS = 100
_MARKDOWN = "text/markdown"
_SURROGATES = re.compile("[\ud800-\udfff]")


class _Client:
    def __init__(self, context: Context, params: types.CallToolRequestParams, asked: dict[str, str]) -> None:
        self._session = session = context.session
        self._context, self._params, self._asked = context, params, asked
        self._reports = 0
        self.name = _name_of(context)
        modes = session.client_capabilities.elicitation if session.client_capabilities else None
        self.can_ask = modes is not None and (modes.form is not None or modes.url is None)

    def has_answer(self, about: str) -> bool:
        return self._asked.get(self._params.request_state or "") == about

    async def report(self, message: str) -> None:
        self._reports += 1
        with contextlib.suppress(anyio.ClosedResourceError, anyio.BrokenResourceError):
            await self._session.report_progress(self._reports, None, _encodable(message))

    async def ask(self, message: str, about: str) -> bool:
        if self._session.can_send_request:
            try:
                return _is_yes(await self._session.elicit_form(message, _FORM, self._context.request_id))
            except (MCPError, ValueError) as error:
                said = printable(str(error)[:200])
                problem = f"This run needs the person's approval, and the client could not ask ({said})."
                raise RefusedError(problem, "Ask them to open Helse Desktop, and then try again.") from error
        # Since the protocol of 2026, a server puts its question in a reply, and the client calls again. An answer
        # counts once, and only with the token of a question that was about this very run.
        if self._asked.pop(self._params.request_state or "", None) == about:
            return _is_yes((self._params.input_responses or {}).get("approval"))
        self._asked[token := secrets.token_urlsafe(24)] = about
        if len(self._asked) > _MAX_OPEN_QUESTIONS:
            del self._asked[next(iter(self._asked))]
        raise AskAgainError(message, token)


def make_server(connection: Connection) -> Server[Any]:
    asked: dict[str, str] = {}

    async def list_tools(context: Context, _params: object) -> types.ListToolsResult:
        return types.ListToolsResult(tools=[_described(tool) for tool in await connection.tools(_name_of(context))])

    async def call_tool(
        context: Context, params: types.CallToolRequestParams
    ) -> types.CallToolResult | types.InputRequiredResult:
        try:
            result = await connection.call(_Client(context, params, asked), params.name, params.arguments or {})
        except AskAgainError as question:
            form = types.ElicitRequestFormParams(message=question.message, requested_schema=_FORM)
            requests: types.InputRequests = {"approval": types.ElicitRequest(params=form)}
            return types.InputRequiredResult(input_requests=requests, request_state=question.token)
        identity = context.session.client_params
        return _reply(result, identity.client_info.name if identity else "")

    async def list_prompts(_context: Context, _params: object) -> types.ListPromptsResult:
        prompt = types.Prompt(name=guide.NAME, title="Working in Helse", description=guide.DESCRIPTION)
        return types.ListPromptsResult(prompts=[prompt])

    async def get_prompt(context: Context, params: types.GetPromptRequestParams) -> types.GetPromptResult:
        content = types.TextContent(text=await guide_if(context, params.name, guide.NAME))
        message = types.PromptMessage(role="user", content=content)
        return types.GetPromptResult(description=guide.DESCRIPTION, messages=[message])

    async def list_resources(_context: Context, _params: object) -> types.ListResourcesResult:
        listed = types.Resource(uri=guide.URI, name=guide.NAME, description=guide.DESCRIPTION, mime_type=_MARKDOWN)
        return types.ListResourcesResult(resources=[listed])

    async def list_templates(_context: Context, _params: object) -> types.ListResourceTemplatesResult:
        return types.ListResourceTemplatesResult(resource_templates=[])

    async def read_resource(context: Context, params: types.ReadResourceRequestParams) -> types.ReadResourceResult:
        text = await guide_if(context, params.uri, guide.URI)
        contents = types.TextResourceContents(uri=guide.URI, mime_type=_MARKDOWN, text=text)
        return types.ReadResourceResult(contents=[contents])

    async def guide_if(context: Context, wanted: str, known: str) -> str:
        if wanted != known:
            raise MCPError(types.INVALID_PARAMS, f"There is no {printable(wanted[:200])}. There is only {known}.")
        try:
            return str(_encodable(await connection.guide(_name_of(context))))
        except HelseError as error:
            raise MCPError(types.INTERNAL_ERROR, _encodable(str(error))) from error

    server: Server[Any] = Server(
        "helse",
        version=__version__,
        title="Helse Desktop",
        instructions=guide.INSTRUCTIONS,
        on_list_tools=list_tools,
        on_call_tool=call_tool,
        on_list_prompts=list_prompts,
        on_get_prompt=get_prompt,
        on_list_resources=list_resources,
        on_list_resource_templates=list_templates,
        on_read_resource=read_resource,
    )
    server.middleware.clear()  # The default one traces every message for OpenTelemetry.
    return server


def _name_of(context: Context) -> str:
    """What the client calls itself."""
    info = context.session.client_params.client_info if context.session.client_params else None
    return printable(" ".join((info.title or info.name)[:60].split()) if info else "") or "Agent"


def _described(tool: Tool) -> types.Tool:
    hints = types.ToolAnnotations(read_only_hint=tool.read_only)
    schema = _encodable({**tool.input_schema, "type": "object"})  # One odd schema would spoil the whole list.
    return types.Tool(name=tool.name, description=_encodable(tool.description), input_schema=schema, annotations=hints)


def _reply(result: ToolResult, client: str) -> types.CallToolResult:
    reply = {"content": result.content or [{"type": "text", "text": result.text}], "isError": result.is_error}
    structured = {} if result.structured is None else {"structuredContent": dict(result.structured)}
    return types.CallToolResult.model_validate(fitted(_encodable(reply | structured), client))


def _is_yes(answer: object) -> bool:
    if not isinstance(answer, types.ElicitResult) or answer.action != "accept":
        return False
    if (answer.content or {}).get("approve") is not True:
        problem = f'The person did not approve this run: the form came back without "{_APPROVE["title"]}" ticked.'
        raise RefusedError(problem, "Ask them whether they meant that.")
    return True


def _encodable(value: Any) -> Any:
    """A file's name need not be Unicode, and a message that cannot be encoded would end the connection."""
    if isinstance(value, str):
        return value if value.isascii() else _SURROGATES.sub("\ufffd", value)
    if isinstance(value, dict):
        return {_encodable(key): _encodable(item) for key, item in value.items()}
    return [_encodable(item) for item in value] if isinstance(value, list | tuple) else value
