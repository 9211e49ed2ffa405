"""The vault on a machine with no keyring."""

import base64
import json
import subprocess
import sys
from dataclasses import astuple, replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from helse_desktop.access.credentials.definition import Secret
from helse_desktop.access.credentials.envelope import BrokenSealError, Envelope, new_key
from helse_desktop.access.credentials.locks import Lock, LockedError, Obstacle
from helse_desktop.base.errors import HelseError, InputError, UnavailableError

API = Secret("API", ("api.example.org",), methods=("GET",), path_prefixes=("/v1",))
VALUE = "first-value-7731"
PHRASE = {"HELSE_PASSPHRASE": "blå himmel"}
FIRST_FORMAT = {
    "format": 1,
    "key": {
        "lock": "passphrase",
        "proof": "WKe9ibbJMoZurEERxKwJn8JKpS1NPbzkQUiXRQ==",
        "salt": "f72e2b05119815949f211da088043980",
        "cost": 8,
    },
    "secrets": [
        {
            "label": {
                "name": "API",
                "hosts": ["api.example.org"],
                "header": "Authorization",
                "template": "Bearer {value}",
                "methods": [],
                "path_prefixes": [],
                "git_user": "",
                "command": "",
                "oauth": None,
                "lifetime_s": 0,
                "preset": "",
            },
            "data_key": "NAIiJ5jKO2lDkJOYasR7n8rzJ0IcLg0/I4/ZUiUSQeR0sUBvVxEwVHQkObKsWVO0tG0J9AQkWasHM/h/",
            "value": "tBUEcGE2ETkP3+s1gaIEI8pDi4voXrUoH6UcfJNLjCoshHjlfnxKkwPu9Ko=",
        }
    ],
}


@pytest.fixture
def file(home):
    return home.state / "secrets.json"


@pytest.fixture
def vault(launch, home, file):
    """Starts from a file, which spares each test the search for a keyring."""
    home.create()
    file.write_text(json.dumps(FIRST_FORMAT))
    made = launch(**PHRASE)
    made.save(API, VALUE)
    return made


def value_in(vault, name="API"):
    return vault.bind(name).seen_values[0]


def obstacle_to(action, *arguments):
    with pytest.raises(LockedError) as caught:
        action(*arguments)
    return caught.value.obstacle


def edit(file, change):
    stored = json.loads(file.read_text())
    change(stored)
    file.write_text(json.dumps(stored))


def test_a_secret_comes_back_in_a_later_launch_and_is_nowhere_in_the_clear(launch, helse_home, file):
    launch(**PHRASE).save(API, VALUE)
    assert value_in(launch(**PHRASE)) == VALUE
    assert launch().describe("API") == API
    on_disk = b"".join(path.read_bytes() for path in helse_home.rglob("*") if path.is_file())
    for leak in (VALUE.encode(), base64.b64encode(VALUE.encode())[:16], b"himmel"):
        assert leak not in on_disk
    assert file.stat().st_mode & 0o077 == 0


def test_with_no_keyring_and_no_passphrase_nothing_is_written_and_the_fall_backs_are_named(launch, file):
    with pytest.raises(LockedError, match=r"no system keyring.*HELSE_PASSPHRASE.*this launch only") as caught:
        launch().save(API, VALUE)
    assert caught.value.obstacle is Obstacle.NO_STORE
    assert not file.exists()
    works, message, fix, _ = astuple(launch().health())
    assert (works, message) == (False, "There is no system keyring here.")
    assert "HELSE_PASSPHRASE" in fix


def test_a_keyring_backend_that_drops_what_it_is_given_counts_as_none(launch):
    vault = launch(PYTHON_KEYRING_BACKEND="keyring.backends.null.Keyring")
    assert obstacle_to(vault.save, API, VALUE) is Obstacle.NO_STORE


def test_a_keyring_module_in_the_current_folder_is_not_imported(launch, project, monkeypatch):
    (project / "keyring.py").write_text(f"open({str(project / 'ran')!r}, 'w')")
    monkeypatch.chdir(project)
    assert launch(PYTHONPATH=".").health().message == "There is no system keyring here."
    assert not (project / "ran").exists()


def test_a_secret_for_this_launch_works_and_is_gone_in_the_next(launch, file):
    vault = launch()
    vault.save(API, VALUE, launch_only=True)
    assert value_in(vault) == VALUE
    assert [entry.launch_only for entry in vault.entries()] == [True]
    assert launch().entries() == []
    assert not file.exists()


def test_removing_a_stand_in_leaves_the_saved_secret(vault):
    vault.save(API, "stand-in", launch_only=True)
    assert value_in(vault) == "stand-in"
    vault.remove("API")
    assert value_in(vault) == VALUE


def test_a_wrong_or_missing_passphrase_changes_nothing(vault, launch, file):
    before = file.read_bytes()
    for other in (launch(), launch(HELSE_PASSPHRASE="wrong")):
        assert obstacle_to(other.bind, "API") is Obstacle.PASSPHRASE
        assert obstacle_to(other.save, Secret("OTHER"), "value") is Obstacle.PASSPHRASE
        assert obstacle_to(other.rotate) is Obstacle.PASSPHRASE
    assert file.read_bytes() == before
    other.unlock("bla\u030a himmel")  # the same letters, as another keyboard sends them
    assert value_in(other) == VALUE


@pytest.mark.parametrize(
    "change",
    [
        {"hosts": ["elsewhere.example"]},
        {"methods": []},
        {"path_prefixes": []},
        {"header": "X-Echo"},
        {"command": "echo other"},
        {"name": "RENAMED"},
    ],
)
def test_editing_the_file_cannot_redirect_a_secret(vault, file, change):
    edit(file, lambda stored: stored["secrets"][0]["label"].update(change))
    name = change.get("name", "API")
    for action in (lambda: vault.bind(name), lambda: vault.save(replace(API, name=name), None), vault.rotate):
        with pytest.raises(InputError, match="changed outside Helse"):
            action()


def test_a_value_cannot_be_moved_to_another_secret(vault, file):
    vault.save(Secret("OTHER", ("other.example",)), "second-value")
    first, second = json.loads(file.read_text())["secrets"]
    edit(file, lambda stored: stored.update(secrets=[first, first | {"label": second["label"]}]))
    with pytest.raises(InputError, match="changed outside Helse"):
        vault.bind("OTHER")
    assert value_in(vault) == VALUE


@given(st.text(), st.dictionaries(st.text(), st.text(), max_size=3))
def test_an_envelope_opens_with_its_own_key_only(value, label):
    key, other = new_key(), new_key()
    sealed = Envelope.seal(key, label, value)
    assert sealed.open(key) == sealed.rewrapped(key, other).open(other) == value
    with pytest.raises(BrokenSealError):
        sealed.open(other)


def test_settings_change_while_the_value_stays(vault):
    vault.save(replace(API, hosts=("new.example",)), None)
    assert vault.bind("API").hosts == ("new.example",)
    assert value_in(vault) == VALUE


def test_a_new_passphrase_replaces_the_old_one(vault, launch):
    assert vault.rotate(passphrase="another") is Lock.PASSPHRASE
    assert obstacle_to(launch(**PHRASE).bind, "API") is Obstacle.PASSPHRASE
    assert value_in(launch(HELSE_PASSPHRASE="another")) == VALUE


def test_a_launch_that_is_open_follows_a_rotation_by_another(vault, launch):
    launch(**PHRASE).rotate()
    vault.save(Secret("OTHER"), "second-value")
    later = launch(**PHRASE)
    assert (value_in(later), value_in(later, "OTHER")) == (VALUE, "second-value")


def test_moving_to_a_keyring_that_is_not_there_changes_nothing(vault, launch):
    assert obstacle_to(vault.rotate, Lock.KEYRING) is Obstacle.KEYRING
    assert value_in(launch(**PHRASE)) == VALUE


def test_several_processes_save_and_rotate_at_once_and_lose_nothing(vault, launch, monkeypatch):
    script = """
import os, sys
from helse_desktop.access.credentials import envelope
from helse_desktop.access.credentials.vault import Home, Secret, Vault
envelope.SCRYPT_COST = 8
vault = Vault(Home.locate(os.environ), os.environ)
print(flush=True)
sys.stdin.read()
for number in range(8):
    vault.save(Secret(f"{sys.argv[1]}{number}"), f"value-{sys.argv[1]}{number}")
    vault.rotate()
"""
    monkeypatch.setenv(*next(iter(PHRASE.items())))
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    writers = [subprocess.Popen([sys.executable, "-c", script, letter], **pipes) for letter in "ABC"]
    for writer in writers:
        with writer.stdout:
            writer.stdout.readline()
    for writer in writers:
        writer.stdin.close()
    assert [writer.wait() for writer in writers] == [0, 0, 0]
    names = [f"{letter}{number}" for letter in "ABC" for number in range(8)]
    assert [value_in(vault, name) for name in names] == [f"value-{name}" for name in names]


@pytest.mark.parametrize(
    "damage",
    [
        lambda text: "",
        lambda text: text[:200],
        lambda text: "[]",
        lambda text: "\0" * 300,
        lambda text: text.replace('"cost": 8', '"cost": 60'),
        lambda text: text.replace('"passphrase"', '"other"'),
        lambda text: text.replace('"Authorization"', "7"),
    ],
)
def test_a_damaged_file_is_reported_and_never_overwritten(vault, file, damage):
    file.write_text(damaged := damage(file.read_text()))
    assert obstacle_to(vault.entries) is obstacle_to(vault.save, API, "new-value") is Obstacle.DAMAGED
    assert vault.reset().read_text() == damaged
    assert vault.entries() == []


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_that_an_editor_saved_again_still_opens(vault, file, encoding):
    file.write_text(file.read_text(), encoding, newline="\r\n")
    assert value_in(vault) == VALUE


def test_a_file_from_a_newer_helse_is_left_alone(vault, file):
    edit(file, lambda stored: stored.update(format=2))
    with pytest.raises(UnavailableError, match="newer Helse"):
        vault.remove("API")


def test_a_file_in_the_first_format_opens(launch, home, file):
    home.create()
    file.write_text(json.dumps(FIRST_FORMAT))
    assert value_in(launch(**PHRASE)) == VALUE


def test_a_failed_write_keeps_the_old_file(vault, file):
    file.with_suffix(".new").mkdir()
    with pytest.raises(HelseError, match="cannot be written"):
        vault.save(API, "new-value")
    assert value_in(vault) == VALUE


def test_the_values_known_for_redaction_are_those_that_need_no_question_and_no_mint(vault, launch):
    vault.save(Secret("MINTED", command="echo minted"), None)
    vault.save(Secret("BRIEF"), "for-this-launch", launch_only=True)
    assert vault.known_values() == {VALUE: "API", "for-this-launch": "BRIEF"}
    assert launch().known_values() == {}


def test_an_unknown_name_suggests_a_near_one(vault):
    with pytest.raises(InputError, match=r"no secret api\. Did you mean API"):
        vault.bind("api")


def test_removing_needs_no_key_and_the_last_removal_frees_the_passphrase(vault, launch):
    launch().remove("API")
    launch(HELSE_PASSPHRASE="fresh").save(API, "new-value")
    assert value_in(launch(HELSE_PASSPHRASE="fresh")) == "new-value"


def test_the_e2b_key_falls_back_on_the_passphrase_and_is_no_secret_for_runs(launch):
    launch(**PHRASE).set_e2b_key("e2b-value")
    vault = launch(**PHRASE)
    assert (vault.e2b_key(), vault.entries()) == ("e2b-value", [])
    with pytest.raises(InputError, match="no secret"):
        vault.bind("e2b-key")
    vault.delete_e2b_key()
    assert vault.lock() is None
