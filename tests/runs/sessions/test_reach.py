"""What reaches into a kept box and out of it: installs, the gateway, secrets and previews."""

import asyncio
import socket
from urllib.parse import urlsplit

import pytest

from helse_desktop.access.credentials.definition import Secret
from helse_desktop.base.errors import InputError
from helse_desktop.model.events import HostAsked, HostDecision
from helse_desktop.service.core import Service
from tests.support import visiting
from tests.support.package_servers import index, wheel  # noqa: F401
from tests.support.programs import needs
from tests.support.running import eventually


async def get(url, path="/"):
    return await asyncio.to_thread(visiting.get, url, path)


@needs("node", "npm", "pip3")
@pytest.mark.parametrize("level", ["host", "bwrap", "docker", "e2b"], indirect=True)
async def test_pip_and_npm_install_into_the_box(index, do, level):  # noqa: F811
    host = f"host.helse.internal:{index.port}"
    index.origin, index.registry_url = f"http://{host}", f"http://{host}/npm/"
    index.add(wheel("tiny-tool", "1.2", command=True))
    index.add_npm("tiny-lib", {"index.js": "module.exports = 'from npm'"})
    do.options = {"level": level, "allow_host": [host]}
    pip = f"PIP_CONFIG_FILE=/dev/null pip install --trusted-host {host} --index-url {index.origin}/simple/ tiny-tool"
    installed = await do(f"{pip} & npm install -g --no-audit --registry {index.registry_url} tiny-lib && wait $!")
    assert (installed.exit_code, installed.changes) == (0, ()), installed.stderr
    assert {(each.host, each.allowed) for each in installed.connections} == {("host.helse.internal", True)}

    assert await do.says("tiny-tool; node -p \"require('tiny-lib')\"") == "tiny-tool 1.2\nfrom npm\n"
    assert await do.says("import tiny_tool; print(tiny_tool.VERSION)", language="python") == "1.2\n"
    await do.sessions.stop("notes")
    assert "No module named" in (await do("import tiny_tool", language="python")).stderr


async def test_a_session_has_the_packages_of_its_python(do, jail, docker):
    find = "import importlib.util as u; print(u.find_spec('{}').name)"
    assert await do.says(find.format("pandas"), language="python", level=docker) == "pandas\n"
    assert await do.says(find.format("pip"), language="python", level=jail) == "pip\n"


@needs("curl")
async def test_the_background_keeps_its_hosts_until_a_command_comes_without_them(do, jail, web):
    do.options, host = {"level": jail}, f"host.helse.internal:{web.port}"
    poll = f"while :; do curl -s http://{host}/ -o /dev/null -w '%{{http_code}}\\n' >> ~/codes; sleep 0.05; done"
    await do.says(f"({poll}) &> /dev/null &", allow_host=[host])
    seen = len(web.seen)
    await eventually(lambda: len(web.seen) > seen + 1)

    result = await do("until grep -q 403 ~/codes; do sleep 0.02; done")
    # Those made between the two commands are the second's to report.
    assert (result.connections[0].allowed, result.connections[-1].allowed) == (True, False)
    assert [each.number for each in result.connections] == list(range(1, len(result.connections) + 1))


@needs("curl")
async def test_an_answer_about_a_host_holds_for_one_command(do, jail, web):
    async def fetch(decision):
        code = f"curl -s http://host.helse.internal:{web.port}/ -o /dev/null -w '%{{http_code}}'"
        run = await do.start(code, level=jail, can_ask=True)
        async for batch in run.follow():
            for event in (event for event in batch if isinstance(event, HostAsked)):
                run.answer(event.host, event.port, decision)
        return (await run.wait()).stdout

    decisions = (HostDecision.DENY, HostDecision.ONCE, HostDecision.DENY)
    assert [await fetch(decision) for decision in decisions] == ["403", "200", "403"]


async def test_a_box_that_could_read_a_secret_is_not_used_without_it(passphrase, do, jail):
    await do.service.secrets.save(Secret("API"), "first-value-7731")
    do.options = {"level": jail}
    await do.says("touch ~/mark")
    await do.says("ls ~/mark && echo $API > ~/stash", env_secret=["API"])
    await do.service.secrets.save(Secret("API"), "second-value-1942")
    assert await do.says("cat ~/stash; echo $API", env_secret=["API"]) == "[redacted API]\n" * 2
    assert await do.says("ls ~; echo $API") == "workspace\n\n"
    assert do.notices[0].startswith("The last sandbox could still read the secret API.")


async def test_a_port_is_previewed_on_loopback_when_another_process_asks(do, level):
    await do.says(f"head -c 3000000 /dev/urandom > page; {visiting.SERVE}", level=level)
    async with Service() as other:
        info = await other.sessions.find("notes")
        (port,), previews = info.ports, info.previews
        assert previews == {}
        url = await other.sessions.preview(info.id, port)
        assert (urlsplit(url).hostname, await other.sessions.preview("notes", port)) == ("127.0.0.1", url)
        page = await do.service.workspaces.read("notes", "page")
        assert await asyncio.gather(get(url, "/page"), get(url, "/page")) == [(200, page)] * 2
        assert (await other.sessions.find("notes")).previews == {port: urlsplit(url).port}
        await other.sessions.stop("notes")
    with pytest.raises(ConnectionRefusedError):
        await get(url)


async def test_a_preview_explains_what_is_wrong(do, jail):
    await do.says("true", level=jail)
    status, words = await get(url := await do.sessions.preview("notes", 8000))
    assert (status, b"nothing in the sandbox listens on port 8000" in words) == (502, True)
    with socket.create_server(("127.0.0.1", 0)) as taken, pytest.raises(InputError, match="is in use"):
        await do.sessions.preview("notes", 8000, taken.getsockname()[1])
    with pytest.raises(InputError, match="from 1 to 65535"):
        await do.sessions.preview("notes", 70000)
    await do.sessions.end_preview("notes", 8000)
    with pytest.raises(ConnectionRefusedError):
        await get(url)
    with pytest.raises(InputError, match="has no preview"):
        await do.sessions.end_preview("notes", 8000)
