"""What goes to the cloud, and what is made of what comes back."""

import base64
import os
import zlib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from helse_desktop.access.credentials.definition import Secret
from helse_desktop.boxes.base import BoxLostError, BoxSpec, Command, Folder
from helse_desktop.boxes.e2b import lines
from helse_desktop.guest import archive
from helse_desktop.model.events import Notice, Progress
from helse_desktop.runs.plan import Request
from tests.support.folders import held_in
from tests.support.running import printed, result_of

GREETING = f'{lines.GREETING}{{"machine": "x86_64", "memory_mb": 900}}\n'


async def test_the_first_upload_is_shown_before_anything_is_sent_and_only_once(run, e2b, service, project, helse):
    (project / "small.txt").write_text("1")
    (project / "large.csv").write_text("x" * 5000)
    (project / ".env").write_text("TOKEN=private")
    refused = helse("run", "--level", "e2b", "-c", "print(1)", env={"HELSE_MODE": "auto"})
    assert (refused.returncode, e2b.requests) == (126, [])
    assert "first upload: 2 files" in refused.stderr
    assert refused.stderr.index("large.csv") < refused.stderr.index("small.txt")
    listed = helse.json("e2b files")
    assert (listed["size_bytes"], listed["left_out"]) == (5001, [".env"])
    await run("print(1)")
    assert (await service.prepare(Request("print(1)", project=project, options={"level": "e2b"}))).upload is None


async def test_left_out_files_dependency_folders_and_keys_are_nowhere_in_the_machine(run, e2b, service, project):
    (project / "node_modules").mkdir()
    for name in (".env", "node_modules/a.js"):
        (project / name).write_text("stays-here")
    (project / "data.txt").write_text("goes-there")
    await service.secrets.save(Secret("API", hosts=("api.own.test",)), "stays-here-too", launch_only=True)
    live = await run.start("print('up'); input()", secret=["API"])
    await printed(live, "up")
    sent = (
        zlib.decompressobj().decompress(
            b"".join(base64.b64decode(line.split()[1]) for line in e2b.live[0].stdin.splitlines())
        )
        + str(e2b.live[0].order).encode()
    )
    assert (b"goes-there" in sent, b"stays-here" in sent, e2b.key.encode() in sent) == (True, False, False)
    assert e2b.live[0].log and not any("input" in entry for entry in e2b.live[0].log)  # E2B keeps that for days.
    live.stop()
    events = [event async for batch in live.follow() for event in batch]
    assert any(isinstance(event, Notice) and "node_modules stays on this machine" in event.text for event in events)
    assert any(isinstance(event, Progress) and event.label.startswith("Sending files") for event in events)


async def test_a_secret_that_the_code_may_read_is_said_to_go_to_e2b(e2b, service):
    await service.secrets.save(Secret("API"), "the-value", launch_only=True)
    plan = await service.prepare(Request("print(1)", options={"level": "e2b", "env_secret": ["API"]}))
    assert plan.probe.cautions == ("The secret API goes to E2B, since the code can read it.",)


async def test_only_what_changed_travels_either_way(e2b, service, tmp_path):
    (tmp_path / "large").write_bytes(os.urandom(2 << 20))
    plan = await service.prepare(Request("print(1)", options={"level": "e2b"}))
    backend, folder = await service.parts.levels.backend(plan.policy.level), Folder(tmp_path)
    box = await backend.open(BoxSpec("kept", plan.policy, folder), lambda _: None)
    try:
        (tmp_path / "note").write_text("from here")
        await box.sync(folder, lambda _: None)
        await (await box.spawn(Command(["cp", "note", "reply"]))).wait()
        await box.collect()
    finally:
        await box.close()
    (sandbox,) = e2b.sandboxes
    assert (tmp_path / "reply").read_text() == "from here"
    assert 2 << 20 < len(sandbox.stdin) < 3.2 * (1 << 20)  # Once, in base64.
    assert sandbox.streamed_bytes < 100_000


async def test_links_and_special_files_that_come_back_are_not_followed(run, project, tmp_path):
    (tmp_path / "outside").mkdir()
    (project / "out").mkdir()
    (project / "out/a").write_text("old")
    result = await run(f"rm -r out; ln -s {tmp_path}/outside out; mkfifo pipe; echo 1 > fine", language="bash")
    changes = {change.path: change.held_back for change in result.changes}
    assert (changes["out"], changes["fine"], "pipe" in changes) == (True, False, False)
    assert (list((tmp_path / "outside").iterdir()), (project / "out/a").read_text()) == ([], "old")


async def test_the_templates_sudo_and_sockets_give_the_code_nothing(run, e2b):
    live = await run.start("echo $(ls -A /run /var/run/ | grep -v :) $(sudo id -u); read", language="bash")
    assert await printed(live, "\n") == "10001\n"
    import e2b as sdk

    sandbox = await sdk.AsyncSandbox.connect(e2b.live[0].id)
    assert (await sandbox.commands.run("test -S /run/ssh-unix-local/socket && sudo id -u")).stdout == "0\n"


async def test_a_template_that_allows_no_confinement_runs_code_and_says_so_but_never_with_the_network(
    run, e2b, service
):
    e2b.has_root = False
    await service.workspaces.create("w")
    options = {"level": "e2b", "language": "bash"}
    plan = await service.prepare(Request("sudo id -u > ~/workspace/who", options=options, workspace="w"))
    result = await result_of(service, plan.request)
    assert (result.not_enforced, await service.workspaces.read("w", "who")) == (("confinement",), b"1000\n")
    assert any("firewall alone" in e.text for e in await service.history.events(result.id) if isinstance(e, Notice))
    assert e2b.sandboxes[0].order["network"]["denyOut"] == ["0.0.0.0/0"]
    refused = await run("print(1)", network=True)
    assert ("cannot confine" in refused.message, refused.stdout, e2b.live) == (True, "", [])


async def test_a_workspaces_first_upload_is_shown_too_and_again_for_a_new_one_of_its_name(e2b, service):
    request = Request("print(1)", options={"level": "e2b"}, workspace="w")
    await service.workspaces.create("w")
    await service.workspaces.write("w", ".env", b"12345")
    plan = await service.prepare(request)
    assert plan.upload.files == ((".env", 5),) and "workspace's first upload: 1 file" in plan.access[-1]
    await result_of(service, plan.request)
    assert (await service.prepare(request)).upload is None
    await service.workspaces.delete("w")
    await service.workspaces.create("w")
    assert (await service.prepare(request)).upload is not None


async def test_a_file_too_large_to_fetch_does_not_take_a_workspaces_other_files_with_it(e2b, service):
    await service.workspaces.create("w")
    options = {"level": "e2b", "language": "bash", "disk": 1}
    plan = await service.prepare(Request("echo 1 | tee a z; truncate -s 2M large", options=options, workspace="w"))
    result = await result_of(service, plan.request)
    assert (result.status, held_in(plan.workspace.root)) == ("limit_exceeded", {"a": "1\n", "z": "1\n"})
    assert any("is saved, with no" in e.text for e in await service.history.events(result.id) if isinstance(e, Notice))


def test_files_that_are_cut_off_on_their_way_back_leave_the_earlier_ones_whole(tmp_path):
    for side, text in (("box", "new"), ("here", "old")):
        (tmp_path / side).mkdir()
        (tmp_path / side / "data").write_text(text * 10)
    whole = b"".join(archive.pack(str(tmp_path / "box")))
    for size in range(len(whole)):
        unpacker = archive.Unpacker(str(tmp_path / "here"), 1 << 20)
        unpacker.feed(whole[:size])
        assert not unpacker.close()
        assert held_in(tmp_path / "here") in ({"data": "old" * 10}, {"data": "new" * 10})


def test_a_rename_that_changes_only_letter_case_loses_nothing_on_a_disk_that_ignores_case(tmp_path):
    (box := tmp_path / "box").mkdir()
    (here := tmp_path / "here").mkdir()
    for folder in (box, here):
        (folder / "DATA").write_text("kept")
    since = archive.snapshot(str(box))
    (box / "DATA").rename(box / "data")
    unpacker = archive.Unpacker(str(here), 1 << 20)
    unpacker.feed(b"".join(archive.pack(str(box), since=since)).replace(b"data", b"DATA"))  # as that disk reads it
    assert (unpacker.close(), held_in(here)) == (True, {"DATA": "kept"})


def as_the_shim_would(chunks):
    packer = zlib.compressobj(1)
    packed = (packer.compress(chunk) + packer.flush(zlib.Z_SYNC_FLUSH) for chunk in chunks)
    return "".join(f"{base64.b64encode(piece).decode()}\n\n" for piece in packed)


@given(st.lists(st.binary(min_size=1)), st.integers(1, 50))
def test_bytes_survive_the_text_stream_however_it_is_cut(chunks, size):
    text, decoder = f"A login script's bl\ufffd\n{GREETING}{as_the_shim_would(chunks)}", lines.Decoder()
    pieces = (text[start : start + size] for start in range(0, len(text), size))
    assert b"".join(data for piece in pieces for data in decoder.feed(piece)) == b"".join(chunks)


@pytest.mark.parametrize(
    "text",
    [
        f"{GREETING}not base64!\n",
        f"{GREETING}AAAA\n",
        GREETING + as_the_shim_would([bytes(10 * lines.CHUNK_BYTES)]),
        GREETING + "A" * 3 * lines.CHUNK_BYTES,
        f"{lines.GREETING}[]\n",
    ],
    ids=["letters", "not zlib", "a bomb", "endless", "greeting"],
)
def test_what_the_shim_would_not_send_ends_the_box(text):
    with pytest.raises(BoxLostError, match="cannot accept"):
        list(lines.Decoder().feed(text))
