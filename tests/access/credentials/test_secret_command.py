import io
import json
import sys

import pytest

from helse_desktop.access.credentials.definition import OAuthClient, Secret
from helse_desktop.access.credentials.locks import Lock
from helse_desktop.cli.main import main
from tests.support.terminal import converse

VALUE = "first-value-7731"
API = Secret("API", ("api.example.org",), "X-Key", "{value}", ("GET",), ("/v1",))


@pytest.fixture
def vault(launch, monkeypatch):
    monkeypatch.setenv("HELSE_PASSPHRASE", "phrase")
    made = launch()
    made.save(API, VALUE)
    return made


@pytest.fixture
def secret(monkeypatch, capsys):
    """`helse secret ... --json` in this process, which is quicker. Gives the exit code and what it printed."""

    def call(*arguments, stdin=b""):
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(stdin)))
        with pytest.raises(SystemExit) as exited:
            main(["secret", *arguments, "--json"])
        return exited.value.code, json.loads(capsys.readouterr().out)

    return call


def test_a_secret_is_set_listed_rotated_and_removed(gnome_keyring, helse, secret, launch):
    options = ("--host", "api.example.org", "--header", "X-Key", "--method", "get", "--path", "/v1")
    saved = helse("secret", "set", "API", *options, stdin=VALUE + "\n")
    assert (saved.returncode, saved.stdout) == (0, "")
    assert "helse run --secret API" in saved.stderr
    assert helse("secret", "list").stdout == "API  Sent to api.example.org with GET under /v1, as X-Key: {value}\n"
    assert secret("list") == (0, [{**API.to_json(), "kind": "stored"}])
    assert secret("rotate")[1]["lock"] == "keyring"
    assert launch().bind("API").seen_values == (VALUE,)
    assert secret("rm", "API")[0] == 0
    assert launch().entries() == []


def test_with_no_keyring_and_no_terminal_saving_names_the_fall_back(helse):
    answer = helse.json("secret set", "API", stdin=VALUE)
    assert answer["status"] == "error"
    assert "HELSE_PASSPHRASE" in answer["message"]


def test_with_no_options_a_new_value_keeps_the_settings_however_its_file_was_saved(vault, secret):
    assert secret("set", "API", stdin=" new-value \r\n".encode("utf-16"))[0] == 0
    assert (vault.describe("API"), vault.bind("API").seen_values) == (API, ("new-value",))


def test_minted_secrets_are_described_by_options(vault, secret):
    assert secret("set", "GH", "--preset", "github", "--command", "gh auth token")[1]["kind"] == "command"
    assert "api.github.com" in vault.describe("GH").hosts
    options = ("--host", "a.example", "--token-url", "https://a.example/t", "--client-id", "app", "--scope", "read")
    assert secret("set", "APP", *options, stdin=b"client-secret")[1]["kind"] == "oauth"
    assert vault.describe("APP").oauth == OAuthClient("https://a.example/t", "app", "read")


def test_a_value_as_an_argument_is_refused_and_not_echoed(helse):
    refused = helse("secret", "set", "API", VALUE)
    assert refused.returncode == 2
    assert "Do not give the value as an argument" in refused.stderr
    assert VALUE not in refused.stderr


@pytest.mark.parametrize(
    ("arguments", "stdin", "words"),
    [
        (("set", "API"), b"", "is empty"),
        (("set", "API"), b"x" * 1_000_000, "64 kB"),
        (("set", "API"), bytes(range(256)), "not text"),
        (("set", "API", "--preset", "nope"), b"x", "Choose one of"),
        (("rm", "NOPE"), b"", "no secret NOPE"),
        (("rotate",), b"", "no master key"),
    ],
    ids=["empty", "huge", "binary", "preset", "unknown", "nothing to rotate"],
)
def test_bad_input_gets_a_message_that_names_the_cause(secret, arguments, stdin, words):
    code, answer = secret(*arguments, stdin=stdin)
    assert (code, answer["status"]) == (1, "error")
    assert words in answer["message"]


def test_a_terminal_asks_for_the_value_and_a_passphrase_and_shows_neither(helse, launch):
    answers = [("Value of API: ", VALUE + "\n"), ("New passphrase: ", "my-phrase\n"), ("again: ", "my-phrase\n")]
    code, shown = converse(helse, ("secret", "set", "API"), answers)
    assert code == 0
    assert VALUE not in shown
    assert "my-phrase" not in shown
    assert launch(HELSE_PASSPHRASE="my-phrase").bind("API").seen_values == (VALUE,)


def test_the_passphrase_is_asked_for_again_while_a_pipe_gives_the_value(vault, helse, monkeypatch):
    monkeypatch.delenv("HELSE_PASSPHRASE")
    answers = [("Passphrase: ", "wrong\n"), ("Passphrase: ", "phrase\n")]
    code, shown = converse(helse, ("secret", "set", "OTHER"), answers, piped=b"second-value")
    assert (code, "passphrase is wrong" in shown) == (0, True)
    assert vault.bind("OTHER").seen_values == ("second-value",)


def test_ctrl_c_leaves_a_prompt(helse):
    code, shown = converse(helse, ("secret", "set", "API"), [("Value of API: ", "\x03")])
    assert code == 130
    assert "Traceback" not in shown


def test_the_passphrase_is_changed_from_standard_input(vault, secret, launch):
    assert secret("rotate", "--to", "passphrase", stdin=b"another\r\n")[1]["lock"] == Lock.PASSPHRASE
    assert launch(HELSE_PASSPHRASE="another").bind("API").seen_values == (VALUE,)


def test_reset_needs_agreement_and_keeps_the_old_file(vault, secret, home):
    assert "--yes" in secret("reset")[1]["message"]
    assert secret("reset", "--yes")[1]["set_aside"] == str(home.state / "secrets.set-aside-1.json")
    assert vault.entries() == []
