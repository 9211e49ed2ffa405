"""A run that needs a locked secret, through the real window."""

from helse_desktop.access.credentials.definition import Secret
from helse_desktop.access.credentials.vault import Vault
from helse_desktop.base.home import Home


def test_a_run_asks_for_the_passphrase_and_the_console_never_shows_the_value(ui, at_jail, helse_home):
    desk = at_jail
    Vault(Home.under(helse_home), desk.environ | {"HELSE_PASSPHRASE": "phrase"}).save(Secret("API"), "first-value-7731")
    desk.paste("import os\nprint('key:', os.environ['API'])\n")
    desk.set_options({"Readable secrets": "API"})
    desk.sees("Can read the secret API")

    def approve_and_unlock():
        desk.click("Approve and run")
        ui.type(ui.field(ui.dialog(), "Passphrase"), "phrase\n")

    assert desk.run(approve_and_unlock).exit_code == 0
    desk.printed("key: [redacted API]")
    assert "first-value" not in desk.console
