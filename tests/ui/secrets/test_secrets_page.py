import asyncio
import os

import pytest
from PySide6.QtWidgets import QLineEdit

from helse_desktop.access.credentials import envelope
from helse_desktop.access.credentials.definition import OAuthClient, Secret
from helse_desktop.access.credentials.presets import from_preset
from helse_desktop.access.credentials.vault import Vault
from helse_desktop.base.home import Home
from helse_desktop.ui.secrets.form import add_secret
from helse_desktop.ui.secrets.page import SecretsPage
from helse_desktop.ui.secrets.unlocking import ensure_unlocked
from tests.support.keyring import gnome_keyring  # noqa: F401
from tests.ui.driving import unnamed_controls

VALUE = "first-value-7731"
API = Secret("API", ("api.example.org",))


@pytest.fixture
def keyring(request):
    return request.getfixturevalue("gnome_keyring")


@pytest.fixture
def elsewhere(helse_home, monkeypatch):
    """The same secrets, as another launch sees them."""
    monkeypatch.setattr(envelope, "SCRYPT_COST", 8)
    return lambda phrase="": Vault(Home.under(helse_home), {**os.environ, "HELSE_PASSPHRASE": phrase})


@pytest.fixture
def show_page(ui, ui_service):
    return lambda: ui.show(SecretsPage(ui_service), 640, 480)


def fill(ui, dialog, **texts):
    for name, text in texts.items():
        field = ui.field(dialog, name.replace("_", " "))
        field.clear()
        ui.type(field, text)


def start_adding(ui, page, **texts):
    ui.click(page, "Add secret")
    form = ui.dialog("Add a secret")
    fill(ui, form, **texts)
    return form


def test_a_secret_is_added_from_a_preset_edited_rotated_and_removed(keyring, elsewhere, ui, show_page):
    page = show_page()
    ui.sees(page, "keyring is ready")
    ui.screenshot(page, "secrets-empty")
    form = start_adding(ui, page, Value=VALUE)
    ui.qtbot.keyClicks(ui.field(form, "Service"), "GitH")
    assert ui.field(form, "Value").echoMode() == QLineEdit.EchoMode.Password
    assert unnamed_controls(form) == []
    ui.screenshot(form, "secrets-form")
    ui.press(ui.field(form, "Value"), "Return")
    ui.sees(page, "Sent to api.github.com")
    assert elsewhere().describe("GITHUB_TOKEN") == from_preset("github")

    ui.click(page, "Edit GITHUB_TOKEN")
    form = ui.dialog("Edit GITHUB_TOKEN")
    ui.click(form, "More options")
    fill(ui, form, Hosts="api.github.com", Methods="get")
    ui.click(form, "Save")
    ui.sees(page, "Sent to api.github.com with GET")

    before = keyring.entries()
    ui.click(page, "Rotate master key")
    ui.click(ui.dialog("Rotate"), "Rotate")
    ui.sees(page, "under a new master key")
    assert keyring.entries() != before
    assert elsewhere().bind("GITHUB_TOKEN").seen_values == (VALUE,)

    ui.click(page, "Remove GITHUB_TOKEN")
    ui.click(ui.dialog("Remove"), "Remove")
    ui.sees(page, "No secrets yet")
    assert elsewhere().entries() == []


def test_a_mistake_keeps_the_form_and_without_a_keyring_a_passphrase_is_offered(elsewhere, ui, show_page):
    page = show_page()
    form = start_adding(ui, page, Name="API", Value=VALUE, Hosts="<b>x</b>")
    ui.click(form, "Save")
    ui.sees(form, '"<b>x</b>" is not a host')
    ui.screenshot(form, "secrets-form-error")
    fill(ui, form, Hosts="api.example.org")
    ui.click(form, "Save")
    ui.screenshot(ui.dialog("keyring cannot be used"), "secrets-fall-back")
    ui.click(ui.dialog("keyring cannot be used"), "Use a passphrase")
    asking = ui.dialog("Choose a passphrase")
    fill(ui, asking, New_passphrase="phrase", The_same_again="phrasf\n")
    ui.sees(asking, "differ")
    fill(ui, asking, The_same_again="phrase\n")
    ui.sees(page, "are encrypted with your passphrase")
    assert elsewhere("phrase").bind("API").seen_values == (VALUE,)


def test_without_a_keyring_a_secret_can_be_kept_for_this_launch(elsewhere, ui, ui_service, show_page):
    page = show_page()
    ui.click(start_adding(ui, page, Name="API", Value=VALUE), "Save")
    ui.click(ui.dialog("keyring cannot be used"), "This launch only")
    ui.sees(page, "Readable by code")
    assert ui_service.parts.vault.bind("API").seen_values == (VALUE,)
    assert elsewhere().entries() == []

    form = start_adding(ui, page, Name="API", Value="second-value")
    ui.click(form, "Save")
    ui.sees(form, "There is a secret API already")
    ui.click(form, "Cancel")


def test_minted_secrets_are_set_up_in_the_form(ui, ui_service, show_page):
    page = show_page()
    adding = asyncio.ensure_future(add_secret(page, ui_service, "GITHUB_TOKEN"))
    form = ui.dialog("Add a secret")
    ui.click(form, "Command")
    ui.click(form, "Keep for this launch only")
    ui.click(form, "Save")
    assert ui.wait(adding).command == "gh auth token"

    form = start_adding(ui, page, Name="APP", Hosts="a.example")
    for button in ("OAuth client", "More options", "Keep for this launch only"):
        ui.click(form, button)
    fill(ui, form, Token_URL="https://a.example/t", Client_id="app", Client_secret=VALUE, Audience="api")
    ui.screenshot(form, "secrets-form-oauth")
    ui.click(form, "Save")
    ui.sees(page, "Comes from OAuth")
    assert ui.wait(ui_service.secrets.describe("APP")).oauth == OAuthClient("https://a.example/t", "app", "", "api")


def test_locked_secrets_are_listed_and_unlock_with_the_right_passphrase(elsewhere, ui, ui_service, show_page):
    vault = elsewhere("phrase")
    vault.save(from_preset("openai"), VALUE)
    vault.save(Secret("DATABASE_URL"), VALUE)
    vault.save(Secret("GITHUB_TOKEN", from_preset("github").hosts, command="gh auth token"), None)
    page = show_page()
    ui.sees(page, "locked with a passphrase")
    assert "Sent to api.openai.com" in ui.text(page)
    assert unnamed_controls(page) == []
    ui.screenshot(page, "secrets-locked")
    cancelled = asyncio.ensure_future(ensure_unlocked(page, ui_service, ["OPENAI_API_KEY"]))
    ui.click(ui.dialog("Unlock"), "Cancel")
    assert ui.wait(cancelled) is False

    ui.click(page, "Unlock")
    asking = ui.dialog("Unlock")
    fill(ui, asking, Passphrase="wrong\n")
    ui.sees(asking, "passphrase is wrong")
    ui.screenshot(asking, "secrets-unlock")
    fill(ui, asking, Passphrase="phrase\n")
    ui.sees(page, "are encrypted with your passphrase")
    assert ui.wait(ensure_unlocked(page, ui_service, ["OPENAI_API_KEY"]))


def test_after_a_lost_key_a_run_can_be_given_a_value_and_the_page_can_start_again(
    keyring, elsewhere, ui, ui_service, show_page
):
    elsewhere().save(API, VALUE)
    keyring.put({})
    page = show_page()
    ui.sees(page, "no longer has the master key")
    ui.screenshot(page, "secrets-lost")
    unlocking = asyncio.ensure_future(ensure_unlocked(page, ui_service, ["API"]))
    ui.click(ui.dialog("cannot be unlocked"), "This launch only")
    fill(ui, ui.dialog("for this launch only"), Value="stand-in\n")
    assert ui.wait(unlocking)
    assert ui_service.parts.vault.bind("API").seen_values == ("stand-in",)

    ui.click(page, "Start again")
    ui.click(ui.dialog("Start again"), "Set them aside")
    ui.sees(page, "secrets.set-aside-1.json")
    assert elsewhere().entries() == []
