"""Presets, and the keys and access that they bring."""

import threading

import pytest

from helse_desktop.access.credentials.definition import Secret
from helse_desktop.base.errors import InputError
from helse_desktop.runs.approval import APPROVED_AHEAD
from helse_desktop.runs.coding_agents.presets import Presets, parse_preset
from helse_desktop.runs.plan import Request
from tests.support.coding_agents import Toy, add_preset
from tests.support.running import printed

KEY = "sk-made-up-0123456789abcdef"
FETCH = 'python3 -c \'import sys, shutil, urllib.request as u; [print(l.decode(), end="") for l in u.urlopen(sys.argv[1], b"")]\''


@pytest.fixture(autouse=True)
def _unlocked(passphrase):
    pass


async def plan_of(service, project, name, **options):
    place = Request("", project=project, options={"level": "host", **options})
    return await service.prepare(await service.coding_agents.request(name, (), place))


def test_five_presets_are_shipped_and_none_opens_a_host_beside_its_key(service):
    presets = Presets(service.parts.home)

    assert list(presets.paths()) == ["aider", "claude", "codex", "gemini", "opencode"]
    for preset in map(presets.get, presets.paths()):
        assert preset.packages and preset.secrets and not preset.hosts


async def test_the_users_preset_replaces_a_shipped_one_and_a_projects_does_not(service, project, helse_home):
    for folder in ("agents", ".helse/agents"):
        (project / folder).mkdir(parents=True)
        (project / folder / "codex.toml").write_text('command = ["planted"]')
    assert (await plan_of(service, project, "codex")).script.code.startswith("codex ")

    add_preset(helse_home, "codex", command=["mine", "a b"], hosts=["a.test"], memory=777)

    plan = await plan_of(service, project, " Codex", allow_host=["b.test"])
    assert plan.script.code == "mine 'a b'"
    assert (plan.policy.allowed_hosts, plan.policy.memory_mb) == (("b.test", "a.test"), 777)
    limited = (await plan_of(service, project, "codex", memory=500, timeout=9)).policy
    assert (limited.memory_mb, limited.timeout_s) == (500, 9)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_preset_reads_the_same_however_it_was_saved(encoding):
    text = 'command = ["é"]\n[files]\n"a/b" = """\n1\n2"""\n'

    assert parse_preset("x", text.replace("\n", "\r\n").encode(encoding)) == parse_preset("x", text.encode())


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("command = [", "not TOML"),
        ("", "needs a command"),
        ("command = []", "needs a command"),
        ('command = "codex --x"', '"command" is wrong. Give a list'),
        ('command = ["a"]\nhost = ["a.test"]', '"host" is not one of its keys'),
        ('command = ["a"]\nhosts = ["https://a.test/"]', '"hosts" is wrong'),
        ('command = ["a"]\nmemory = true', '"memory" is wrong'),
        ('command = ["a"]\nquiet = 0', '"quiet" is wrong'),
        ('command = ["a"]\n[env]\nA = 1', "in quotes"),
        ('command = ["a"]\n[env]\nHELSE_HOOKS = "x"', "may set"),
        ('command = ["a"]\n[files]\n"../x" = ""', "inside the agent's home"),
        ('command = ["a"]\n[files]\n"/etc/x" = ""', "inside the agent's home"),
    ],
)
async def test_a_broken_preset_is_explained_and_hides_no_other(service, project, helse_home, text, words):
    path = add_preset(helse_home)
    path.write_text(text)

    with pytest.raises(InputError, match=words) as raised:
        await plan_of(service, project, "toy")

    assert str(path) in str(raised.value)
    listed = await service.coding_agents.list()
    assert [each.name for each in listed if each.problem] == ["toy"]


async def test_without_a_key_it_explains_signing_in_and_with_one_opens_no_more(service, project, monkeypatch):
    plan = await plan_of(service, project, "codex")
    assert (plan.policy.secrets, plan.policy.allowed_hosts) == ((), ("chatgpt.com", "auth.openai.com"))
    assert "Code that runs in its sandbox can then read that sign-in" in " ".join(plan.notices)
    with pytest.raises(InputError, match="helse secret set GEMINI_API_KEY --preset gemini"):
        await plan_of(service, project, "gemini")

    await service.secrets.save(Secret("OPENAI_API_KEY", ("model.test",)), KEY)

    plan = await plan_of(service, project, "codex")
    assert (plan.policy.secrets, plan.policy.allowed_hosts) == (("OPENAI_API_KEY",), ())
    assert "model_provider" in plan.script.code


async def test_the_key_reaches_the_model_and_is_nowhere_in_the_box(service, project, helse_home, web, isolated_level):
    add_preset(helse_home, secrets=["TOY_KEY", "ABSENT"], more='[env]\nALIAS = "${TOY_KEY}"\nUNSET = "${ABSENT}"')
    await service.secrets.save(Secret("TOY_KEY", (web.entry,)), KEY)
    toy = await Toy.start(service, project, level=isolated_level)
    await toy.turn(f"{FETCH} {web.url}/echo > ~/reply")

    # Only a part of it is searched for, since the whole would be redacted in what is printed.
    found = await toy.turn(f"cat /proc/[0-9]*/environ ~/reply 2>/dev/null | grep -ac {KEY[3:-4]}")

    assert (found, web.seen[0].headers["Authorization"]) == ("0\n", f"Bearer {KEY}")
    assert await toy.turn('[ "$ALIAS" = "$TOY_KEY" ] && echo "${UNSET-left out}"') == "left out\n"


async def test_a_refused_key_is_named_and_the_work_is_kept(service, project, helse_home, web, jail):
    add_preset(helse_home, secrets=["TOY_KEY"])
    await service.secrets.save(Secret("TOY_KEY", (web.entry,)), KEY)
    web.fallback = lambda request: request.reply(status=401)
    toy = await Toy.start(service, project, level=jail)
    await toy.run.write(f"echo 1 > one.txt; {FETCH} {web.url}; exit 1\n".encode())

    result = await toy.run.wait()

    assert "refused the secret TOY_KEY" in " ".join(result.notices)
    assert [change.path for change in result.changes] == ["one.txt"]


@pytest.mark.parametrize("has_length", [False, True])
async def test_a_streamed_reply_arrives_piece_by_piece(service, project, helse_home, web, jail, has_length):
    add_preset(helse_home, secrets=["TOY_KEY"])
    await service.secrets.save(Secret("TOY_KEY", (web.entry,)), KEY)
    arrived, kind = threading.Semaphore(0), {"Content-Type": "text/event-stream"}

    def pieces():
        for number in range(3):
            yield b"data: %d sk-\n\n" % number
            arrived.acquire(timeout=200)  # The next one is sent only once the box has printed this one.

    def stream(request):
        if not has_length:
            request.reply_in_chunks(pieces(), kind)
            return
        request.reply(headers={**kind, "Content-Length": 39})
        request.wfile.writelines(pieces())

    web.fallback = stream
    toy = await Toy.start(service, project, level=jail)
    await toy.run.write(f"{FETCH} {web.url}\n".encode())

    for number in range(3):
        assert f"data: {number}" in await printed(toy.run, f"data: {number}")
        arrived.release()


async def test_a_host_that_it_tries_at_every_start_is_refused_with_no_question(service, project, helse_home, web, jail):
    add_preset(helse_home, unasked_hosts=["host.helse.internal"])
    request = await service.coding_agents.request("toy", (), Request("", project=project, options={"level": jail}))
    toy = Toy(await service.start(request, APPROVED_AHEAD, can_ask=True))

    await toy.turn(f"{FETCH} {web.url}")

    assert ([each.allowed for each in (await toy.end()).connections], web.seen) == ([False], [])
