"""A stand-in for a model's service, in the dialects of OpenAI, Anthropic and Google.

A prompt that holds `RUN[command]` gets a call of the agent's shell tool, and the tool's result gets "All done".
"""

import json
import re

_COMMAND = re.compile(r"RUN\[(.*?)\]")
_RESULTS = ('"function_call_output"', '"custom_tool_call_output"', '"tool_result"', '"functionResponse"')
DONE = "All done"


def answer(request):
    """For `Web.fallback`."""
    path = request.path.partition("?")[0]
    dialects = {"/responses": _responses, "/messages": _messages, "/completions": _chat, "GenerateContent": _gemini}
    dialect = next((each for ending, each in dialects.items() if path.endswith(ending)), None)
    if dialect is None or request.command != "POST":
        request.reply(b"{}", 404)
        return
    body = json.loads(request.body)
    talk = json.dumps(body.get("input") or body.get("messages") or body.get("contents"))
    *_, last = None, *_COMMAND.finditer(talk)
    is_answered = last is None or any(mark in talk[last.end() :] for mark in _RESULTS)
    events = dialect(body, None if is_answered else json.loads(f'"{last[1]}"'), f"call_{len(talk)}")
    if dialect is _chat and not body.get("stream"):
        choice = {"index": 0, "message": {"role": "assistant", "content": DONE}, "finish_reason": "stop"}
        request.reply(json.dumps({"choices": [choice]}).encode(), headers={"Content-Type": "application/json"})
        return
    lines = (f"event: {each['type']}\n" if "type" in each else "" for each in events)
    chunks = (f"{line}data: {json.dumps(each)}\n\n".encode() for line, each in zip(lines, events, strict=True))
    request.reply_in_chunks(chunks, {"Content-Type": "text/event-stream"})


def _responses(body, command, call):
    item = {"type": "message", "role": "assistant", "id": call, "content": [{"type": "output_text", "text": DONE}]}
    if command:  # Codex's one tool runs JavaScript, which calls the others.
        code = f"text(await tools.exec_command({json.dumps({'cmd': command})}))"
        item = {"type": "custom_tool_call", "name": "exec", "call_id": call, "input": code}
    usage = {"input_tokens": 1, "output_tokens": 1, "total_tokens": 2}
    return [
        {"type": "response.created", "response": {"id": call}},
        {"type": "response.output_item.done", "item": item},
        {"type": "response.completed", "response": {"id": call, "usage": usage}},
    ]


def _messages(body, command, call):
    shell = next((tool["name"] for tool in body.get("tools", ()) if tool["name"].lower() == "bash"), None)
    block, delta, reason = {"type": "text", "text": ""}, {"type": "text_delta", "text": DONE}, "end_turn"
    if command and shell:
        block, reason = {"type": "tool_use", "id": call, "name": shell, "input": {}}, "tool_use"
        delta = {"type": "input_json_delta", "partial_json": json.dumps({"command": command, "description": "Run"})}
    usage = {"input_tokens": 1, "output_tokens": 1}
    message = {"id": f"msg_{call}", "type": "message", "role": "assistant", "model": body["model"], "content": []}
    return [
        {"type": "message_start", "message": {**message, "usage": usage}},
        {"type": "content_block_start", "index": 0, "content_block": block},
        {"type": "content_block_delta", "index": 0, "delta": delta},
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": {"stop_reason": reason}, "usage": usage},
        {"type": "message_stop"},
    ]


def _chat(body, command, call):
    """Aider has no tools. It takes whole files from the text, so the command's last word is taken as a file's name."""
    text = f"{command.split()[-1]}\n```\nmade\n```\n{DONE}" if command else DONE
    choice = {"index": 0, "delta": {"role": "assistant", "content": text}, "finish_reason": "stop"}
    return [{"id": call, "object": "chat.completion.chunk", "model": body["model"], "created": 1, "choices": [choice]}]


def _gemini(body, command, _call):
    part = {"text": DONE}
    if command and body.get("tools"):
        part = {"functionCall": {"name": "run_shell_command", "args": {"command": command}}}
    return [{"candidates": [{"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}]}]
