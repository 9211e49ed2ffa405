"""Against a real S3 server."""

import asyncio
import contextlib
import json
import socket
import threading
from dataclasses import replace

import pytest

from helse_desktop.base.errors import HelseError, InputError, UnavailableError
from helse_desktop.files.workspaces.storages import checked_storage
from helse_desktop.model.events import Status
from helse_desktop.runs import workspace_folder
from helse_desktop.runs.approval import APPROVED_AHEAD
from helse_desktop.runs.plan import Request
from tests.files.workspaces.dying import AFTER, BEFORE, parts_at
from tests.files.workspaces.verbs import homes_after_deaths
from tests.support.folders import held_in
from tests.support.running import printed
from tests.support.s3 import KEY, KEY_ID, KEYS


def is_head_write(method, path):
    return method == "PUT" and path.endswith("head.json")


@pytest.mark.parametrize("level", ["bwrap", "e2b"], indirect=True)  # One binds the folder, and one is sent it.
async def test_a_second_machine_opens_the_same_workspace_and_only_changed_files_move(machine, s3, level):
    first = await machine("first")
    await first.run("mkdir d; for n in 1 2 3 4 5; do echo $n > d/$n; done; chmod +x d/1; ln -s d l", level)
    second = await machine("second")
    assert second.held == first.held and len(s3.contents("GET")) == 5
    result = await second.run("[ -x d/1 ] && echo changed > d/2; mv d/3 d/moved; rm d/4", level)
    assert (result.status, await second.notices(result), len(s3.contents("PUT"))) == (Status.OK, "", 1)
    assert (await first.run("cat l/2", level)).stdout == "changed\n"
    assert first.held == second.held and len(s3.contents("GET")) == 1


async def test_large_files_and_long_lists_arrive_whole(machine):
    first = await machine("first")
    await first.run("touch $(seq 600); head -c 12000000 /dev/urandom > big")
    await first.write("1", "one")
    second = await machine("second")
    assert (await second.info()).file_count == 601
    assert second.held == first.held


async def test_two_writers_keep_both_versions_and_are_told(machine):
    first, second = await machine("first"), await machine("second")
    await first.run("echo 0 | tee both.txt deleted-and-edited")
    slow = await second.start("echo ready; read line; echo second | tee both.txt only-second; rm deleted-and-edited")
    await printed(slow, "ready")
    await first.run("echo first | tee both.txt only-first deleted-and-edited")
    await slow.write(b"\n")
    told = await second.notices(await slow.wait())
    assert "also changed both.txt" in told and "both.conflict-1.txt" in told and "changed: deleted-and-edited" in told
    await first.sync()
    theirs = dict.fromkeys(["both.txt", "only-first", "deleted-and-edited"], "first\n")
    assert first.held == second.held == theirs | dict.fromkeys(["both.conflict-1.txt", "only-second"], "second\n")


async def test_a_writer_that_is_overtaken_at_the_last_moment_merges_and_tries_again(machine, s3):
    first, second = await machine("first"), await machine("second")
    loop = asyncio.get_running_loop()

    def overtake(method, path):
        if is_head_write(method, path):
            s3.before = lambda *_: False
            asyncio.run_coroutine_threadsafe(second.write("a", "second"), loop).result()

    s3.before = overtake
    assert "Both versions are kept" in (await first.write("a", "first")).notices[0]
    await second.sync()
    assert first.held == second.held == {"a": "second", "a.conflict-1": "first"}


async def test_an_edit_says_when_it_lands_on_what_another_machine_saved(machine):
    first, second = await machine("first"), await machine("second")
    await first.write("a", "first")
    assert (await second.write("a", "second")).notices == ("1 change from another machine arrived first.",)
    await second.roll_back("2")
    assert second.held == {"a": "first"}


async def test_an_unreachable_bucket_loses_nothing_and_says_what_waits(machine, s3):
    first, second = await machine("first"), await machine("second")
    s3.before = lambda *_: True
    result = await first.run("echo 1 > a; echo 2 > b")
    assert result.status is Status.OK
    assert "not yet uploaded: 2 changes (a, b)" in await first.notices(result)
    with pytest.raises(HelseError, match="was not deleted"):
        await first.workspaces.delete("shared")
    await first.workspaces.trim("shared", 0)
    assert (await first.info()).not_uploaded == ("a", "b")

    s3.before = is_head_write  # The contents arrive, but the save does not.
    assert (await first.sync()).problem and not (await second.sync()).fetched
    s3.before = lambda *_: False
    await first.run("true")
    await second.sync()
    assert ((await first.info()).not_uploaded, second.held) == ((), {"a": "1\n", "b": "2\n"})


async def in_session(place, code):
    plan = await place.service.prepare(Request(code, options={"level": "host", "language": "bash"}, workspace="shared"))
    return await place.service.start(replace(plan.request, keeps_box=True), APPROVED_AHEAD)


@pytest.mark.parametrize("stopped", ["while it uploads", "while it runs", "with its session"])
async def test_stop_does_not_wait_for_a_bucket_that_hangs(machine, s3, monkeypatch, stopped):
    first, asked, over = await machine("first"), threading.Event(), threading.Event()
    s3.before = lambda method, _: method == "PUT" and (asked.set() or over.wait())
    try:
        if stopped == "while it runs":
            monkeypatch.setattr(workspace_folder, "_UPLOAD_GRACE_S", 0.1)
            await printed(live := await first.start("echo 1 > a; echo up; read"), "up")
        else:
            monkeypatch.setattr(workspace_folder, "_UPLOAD_GRACE_S", 3600)
            live = await (in_session(first, "echo 1 > a") if "session" in stopped else first.start("echo 1 > a"))
            assert await asyncio.to_thread(asked.wait, 60)
        async with asyncio.timeout(60):
            if "session" in stopped:
                await first.service.sessions.stop("shared")
            live.stop()
            result = await live.wait()
    finally:
        over.set()
    assert "was stopped. Saved on this machine, but not yet uploaded: 1 change (a)" in await first.notices(result)
    s3.before = lambda *_: False
    assert (await first.sync()).uploaded == 1


async def test_a_session_exchanges_with_the_bucket_round_each_command_and_at_its_end(machine):
    first, second = await machine("first"), await machine("second")
    await (await in_session(first, "echo 1 > a")).wait()
    await second.write("b", "2")
    assert second.held == {"a": "1\n", "b": "2"}
    assert (await (await in_session(first, "cat b")).wait()).stdout == "2"
    (first.root / "late").write_text("3")  # as a background process would
    await first.service.sessions.stop("shared")
    await second.sync()
    assert second.held == {"a": "1\n", "b": "2", "late": "3"}


async def test_a_save_whose_answer_is_lost_is_not_taken_for_another_machines(machine, s3):
    first = await machine("first")

    def cut_off(method, path):
        if is_head_write(method, path):
            s3.before = lambda *_: True
            return True
        return False

    s3.after = cut_off
    await first.write("a", "1")
    await first.write("a", "2")
    s3.before = s3.after = lambda *_: False
    assert (await first.sync()).conflicts == []
    assert (await machine("second")).held == {"a": "2"}


def test_sigkill_at_any_step_of_an_upload_shows_other_machines_a_whole_state(s3, tmp_path):
    seen = []
    for number, parts in enumerate(homes_after_deaths("upload", tmp_path / "homes", s3.url, s3.endpoint, keys=KEYS)):
        mine = parts.workspaces.get("w")
        with contextlib.closing(parts_at(tmp_path / f"other-{number}", KEYS)) as other:
            theirs = other.workspaces.create("w")
            with theirs.open() as their_side, mine.open() as my_side:
                other.workspaces.move(their_side, parts.workspaces.storage_of(mine))
                other.workspaces.sync(their_side, may_fetch=True)
                seen.append(held_in(theirs.root))
                synced = parts.workspaces.sync(my_side, may_fetch=True)
                other.workspaces.sync(their_side, may_fetch=True)
        assert (synced.notices("w"), held_in(mine.root), held_in(theirs.root)) == ([], AFTER, AFTER)
    assert BEFORE in seen and AFTER in seen and all(held in (BEFORE, AFTER) for held in seen)


async def test_deleting_empties_the_bucket_and_another_machine_keeps_its_copy(machine):
    first = await machine("first")
    await first.write("a", "1")
    second = await machine("second")
    with pytest.raises(InputError, match="keeps the workspace shared"):
        await first.service.storages.remove("team")
    bucket = await asyncio.to_thread(
        first.service.parts.workspaces.connect, await first.service.storages.choose("team")
    )
    await first.workspaces.delete("shared")
    assert bucket._store.list().collect() == []
    assert "has been deleted from the bucket" in str((await second.sync()).problem)
    await second.workspaces.move("shared", "local")
    assert (await second.workspaces.move("shared", "team")).uploaded == 1
    assert await first.service.storages.workspaces_in("team") == ["shared"]


async def test_what_someone_altered_in_the_bucket_is_refused(machine):
    first, second = await machine("first"), await machine("second")
    await first.write("a", "1")
    bucket = await asyncio.to_thread(
        first.service.parts.workspaces.connect, await first.service.storages.choose("team")
    )
    head = json.loads((await asyncio.to_thread(bucket.read, "shared/head.json", 1 << 20))[0])
    await asyncio.to_thread(bucket.put, f"shared/{head['id']}/{head['changes']['a'][3]}", b"2")
    assert "not what was uploaded" in str((await second.sync()).problem)
    for altered, words in (({"changes": {"../a": head["changes"]["a"]}}, "leads outside"), ({"version": 99}, "newer")):
        await asyncio.to_thread(bucket.put, "shared/head.json", json.dumps(head | altered).encode())
        assert words in str((await second.sync()).problem)
    assert second.held == {}


async def test_a_bucket_that_cannot_be_used_is_explained_and_not_remembered(service, s3):
    async def refusal(url=s3.url, endpoint=s3.endpoint, keys=KEYS):
        with pytest.raises((InputError, UnavailableError)) as caught:
            await service.storages.add(checked_storage("team", url, secret="", endpoint=endpoint), keys)
        assert KEY not in str(caught.value)
        return str(caught.value)

    assert "refused the keys" in await refusal(keys=f"{KEY_ID}:wrong")
    assert "ID:KEY" in await refusal(keys=KEY)
    assert "not the address of a bucket" in await refusal(url="https://example.org/x")
    assert "not a server's address" in await refusal(endpoint=f"http://user:{KEY}@127.0.0.1")
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        assert "connection was refused" in await refusal(endpoint=f"http://127.0.0.1:{closed.getsockname()[1]}")
    assert (await service.storages.list(), await service.secrets.entries()) == ([], [])


async def test_a_server_that_ignores_conditions_is_refused(service, s3, monkeypatch):
    from obstore.store import S3Store

    put = S3Store.put_async
    monkeypatch.setattr(S3Store, "put_async", lambda store, path, data, mode: put(store, path, data))
    with pytest.raises(UnavailableError, match="ignores conditional writes"):
        await service.storages.add(checked_storage("team", s3.url, secret="", endpoint=s3.endpoint), KEYS)


def test_the_commands_keep_the_keys_secret_and_ignore_the_aws_variables(helse, s3, helse_home, monkeypatch, project):
    monkeypatch.setenv("HELSE_PASSPHRASE", "a passphrase")
    with socket.create_server(("127.0.0.1", 0)) as decoy:
        for name in (
            "ENDPOINT",
            "ENDPOINT_URL",
            "ENDPOINT_URL_S3",
            "METADATA_ENDPOINT",
            "CONTAINER_CREDENTIALS_FULL_URI",
        ):
            monkeypatch.setenv(f"AWS_{name}", f"http://127.0.0.1:{decoy.getsockname()[1]}")
        monkeypatch.setenv("AWS_ACCESS_KEY_ID", "other")
        monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "other")
        added = helse.json(
            "workspace storage add",
            "team",
            s3.url,
            "--endpoint",
            s3.endpoint,
            "--default",
            stdin=f"{KEY_ID}\r\n{KEY}\r\n",
        )
        assert added.get("secret") == "S3_TEAM", added
        assert helse.json("workspace create", "w")["storage"] == "team"
        assert helse.json("workspace list", "--storage", "team") == [{"name": "w"}]
        decoy.setblocking(False)
        with pytest.raises(BlockingIOError):
            decoy.accept()
    monkeypatch.delenv("HELSE_PASSPHRASE")
    done = helse("run", "-y", "--level", "host", "-w", "w", "-c", "open('a', 'w')")
    assert done.returncode == 0 and "not yet uploaded: 1 change (a)" in done.stderr
    assert not any(KEY.encode() in path.read_bytes() for path in helse_home.rglob("*") if path.is_file())
