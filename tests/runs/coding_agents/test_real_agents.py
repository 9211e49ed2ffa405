"""The shipped presets with the real agents, in a closed box whose one open host is a stand-in model on loopback."""

import contextlib
import json
import os
import time

import pytest

from helse_desktop.access.credentials.certificates import trusted_certificates
from helse_desktop.access.gateway.authority import Authority
from tests.support.git import make_repository
from tests.support.models import DONE, answer
from tests.support.terminal import OnTerminal
from tests.support.web import Web

pytestmark = [pytest.mark.slow, pytest.mark.timeout(900)]

KEY = "sk-made-up-0123456789abcdef"
TASK = "RUN[echo made > one.txt]"
OPENAI = "OPENAI_API_KEY", "Authorization: Bearer {value}"
ANTHROPIC = "ANTHROPIC_API_KEY", "x-api-key: {value}"
CODEX = "-c", "model_providers.openai-key.base_url=@model/v1"
OPENCODE = json.dumps({"provider": {"anthropic": {"options": {"baseURL": "@model/v1"}}}})
# Each agent's key, and what points it at the stand-in and gives it one task.
AGENTS = {
    "codex": (OPENAI, ("--", *CODEX, "exec", TASK)),
    "claude": (ANTHROPIC, ("--env", "ANTHROPIC_BASE_URL=@model", "--", "-p", TASK)),
    "gemini": (
        ("GEMINI_API_KEY", "x-goog-api-key: {value}"),
        ("--env", "GOOGLE_GEMINI_BASE_URL=@model", "--", "-m", "gemini-2.5-flash", "-p", TASK),
    ),
    "opencode": (
        ANTHROPIC,
        ("--env", f"OPENCODE_CONFIG_CONTENT={OPENCODE}", "--", "run", "-m", "anthropic/claude-sonnet-4-5", TASK),
    ),
    "aider": (
        OPENAI,
        ("--env", "OPENAI_API_BASE=@model/v1", "--", "--model=openai/gpt-4o", "--edit-format=whole", "-m", TASK),
    ),
}


@pytest.fixture
def model(project, passphrase, monkeypatch, tmp_path):
    make_repository(project, "git config user.name T; git config user.email t@helse.test")
    authority, trusted = Authority(), tmp_path / "trusted.pem"
    trusted.write_bytes(authority.certificate_pem + trusted_certificates(os.environ))
    monkeypatch.setenv("SSL_CERT_FILE", str(trusted))
    server = Web(authority.server_context("host.helse.internal"))
    server.fallback = answer
    yield server
    server.stop()


def add_key(helse, model, name, header):
    assert helse("secret", "set", name, "--host", model.entry, "--header", header, stdin=KEY).returncode == 0


@pytest.mark.parametrize("name", AGENTS)
def test_it_does_one_task_with_a_key_that_it_never_has(helse, helse_home, model, jail, name, monkeypatch):
    if name == "gemini":  # An optional part of it would fetch Node's headers and build itself.
        monkeypatch.setenv("npm_config_ignore_scripts", "true")
    secret, arguments = AGENTS[name]
    add_key(helse, model, *secret)

    done = helse(
        "agent", name, "--yes", "--json", "--level", jail, *(each.replace("@model", model.url) for each in arguments)
    )

    result = json.loads(done.stdout)
    assert (result["exit_code"], [change["path"] for change in result["changes"]]) == (0, ["one.txt"]), result
    assert KEY in str(model.seen[-1].headers)
    assert {each["host"] for each in result["connections"] if each["allowed"]} == {"host.helse.internal"}
    kept = [path for path in (helse_home / "state/coding-agents" / name).rglob("*") if path.is_file()]
    assert kept and not any(KEY.encode() in path.read_bytes() for path in kept)
    if name in ("claude", "gemini", "opencode"):  # Codex does not wait for its hook before it exits.
        assert result["after"], "Its hook recorded no turn."


def test_codex_on_a_terminal_has_one_turn_rewound_and_the_rest_applied(helse, model, project, local_isolated_level):
    add_key(helse, model, *OPENAI)
    trusted = f'projects={{"{project}"={{trust_level="trusted"}}}}'
    own = "-c", CODEX[1].replace("@model", model.url), "-c", trusted
    arguments = "agent", "codex", "--yes", "--level", local_isolated_level, "--", *own

    def turn(command, number):
        codex.type(f"\x1b[200~RUN[{command}]\x1b[201~")
        codex.expect(command.split()[-1])
        codex.type("\r")
        deadline = time.monotonic() + 60
        while len(steps := [run for run in helse.json("history") if "turn" in run["name"]]) < number:
            assert time.monotonic() < deadline, codex.shown
            codex.drain()
        return steps[0]["id"]

    with contextlib.closing(OnTerminal(helse, arguments, {})) as codex:
        codex.expect("YOLO mode", patience_s=300)
        first = turn("echo good > one.txt; git add .; git commit -qm Good", 1)
        turn("rm -r src; echo bad > one.txt; touch stray", 2)
        assert "memory is not rewound" in helse("rewind", first).stderr
        turn("cat one.txt src/b.py > seen.txt", 3)
        codex.type("/quit")
        codex.expect("quit")
        codex.type("\r")
        run = codex.expect(r"`helse apply (\w+)`")[1]
        assert (codex.wait(), DONE in codex.shown) == (0, True)

    assert helse("apply", run).returncode == 0
    assert ((project / "seen.txt").read_text(), (project / "stray").exists()) == ("good\ncode\n", False)
