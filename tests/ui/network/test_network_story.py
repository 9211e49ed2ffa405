"""A script in a real jail calls HTTPS APIs from the real window."""

from helse_desktop.credentials.definition import Secret
from tests.gateway.fixtures import *  # noqa: F403
from tests.ui.window.conftest import at_jail, desk  # noqa: F401

VALUE = "tok-1a2b3c4d5e6f"


def test_the_window_asks_about_a_host_and_the_token_stays_outside(at_jail, ui, start_web):  # noqa: F811
    api, files = start_web("localhost"), start_web("host.helse.internal")
    service = at_jail.window.controller.service
    ui.wait(service.secrets.save(Secret("API", hosts=(api.entry,)), VALUE, launch_only=True))
    at_jail.window.controller.set_options({"secret": ("API",)})
    at_jail.paste(
        "import json, os\nfrom urllib.request import urlopen\n\n"
        f'print(urlopen("{files.url}").read().decode())\n'
        f'print(os.environ["API"], json.load(urlopen("{api.url}/echo"))["headers"]["Authorization"])\n'
    )
    at_jail.start(lambda: at_jail.click("Approve and run"))
    always = ui.button(at_jail.window.question, "Always for this project")
    at_jail.sees(files.entry, at_jail.window.question)
    assert files.seen == []
    at_jail.shot("held-connection")
    ui.click(always)
    result = at_jail.finish()
    assert result.stdout == "hello\nhelse-placeholder-for-API Bearer [redacted API]\n"
    assert api.seen[0].headers["Authorization"] == f"Bearer {VALUE}"
    assert at_jail.window.question.isHidden()
    assert at_jail.panel.network.table.model().connections == list(result.connections)
    assert [grant.host for grant in ui.wait(service.network.grants())] == [files.entry]
