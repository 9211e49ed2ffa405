"""A request that is far too large is refused with bounded memory, and the connection goes on."""

import io
import json
import tracemalloc

import mcp
import pytest
from hypothesis import given
from hypothesis import strategies as st

from helse_desktop.base.errors import InputError
from helse_desktop.mcp_server.messages import MAX_MESSAGE_BYTES, read_message
from helse_desktop.mcp_server.texts import replaced


@pytest.fixture
def peak_bytes():
    tracemalloc.start()
    yield lambda: tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()


def test_an_edit_is_measured_before_it_is_made(peak_bytes):
    with pytest.raises(InputError, match="would grow f to 200 MB"):
        replaced(b"a" * (1 << 20), "f", "a", "b" * 200, everywhere=True)
    assert peak_bytes() < 20 << 20


def test_a_long_line_is_never_held_whole(tmp_path, peak_bytes):
    with open(tmp_path / "wire", "w+b") as wire:
        wire.seek(200 << 20)
        wire.write(b"\nnext\n")
        wire.seek(0)
        assert (read_message(wire).id, read_message(wire), read_message(wire)) == (None, "next\n", "")
    assert peak_bytes() < 3 * MAX_MESSAGE_BYTES


async def test_the_client_gets_each_refusal_and_goes_on(launch, project, jail):
    (project / "a.txt").write_text("a" * (1 << 20))
    agent = await launch("--yes", "--level", jail)
    assert "98 GB" in await agent.error("edit_file", path="a.txt", old="a", new="b" * 100_000, replace_all=True)
    with pytest.raises(mcp.MCPError, match="the limit is 32 MB"):
        await agent.call("write_file", path="b.txt", content="b" * MAX_MESSAGE_BYTES)
    assert "Wrote" in await agent.text("write_file", path="b.txt", content="b")


@given(st.integers() | st.text(max_size=30), st.permutations(["jsonrpc", "id", "method", "params"]), st.booleans())
def test_the_refusal_carries_the_id_of_the_request_wherever_that_stands(request_id, order, is_compact):
    params = {"id": 1, "text": '", "id": 2}' * 300, "last": {"a": 0, "id": 3}}
    members = {"jsonrpc": "2.0", "id": request_id, "method": "tools/call", "params": params}
    line = json.dumps({name: members[name] for name in order}, separators=(",", ":") if is_compact else None)
    assert read_message(io.BytesIO(line.encode() + b"\r\n"), 2000).id == request_id


@given(st.lists(st.sampled_from([b"{", b"}", b'"id":', b",", b'"', b"\\", b'"\\ud800"', b"01", b"7", b"\xff", b" "])))
def test_whatever_a_long_line_holds_its_refusal_can_be_sent(pieces):
    refusal = read_message(io.BytesIO(b'{"id":' + b"".join(pieces) + b",    \n"), 4)
    assert json.loads(refusal.model_dump_json())["error"]["code"] == mcp.types.INVALID_REQUEST
