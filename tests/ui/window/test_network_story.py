"""A script calls an HTTPS API: the window asks about the host, and the token never enters the box."""

import pytest

from helse_desktop.access.credentials.definition import Secret
from helse_desktop.model.events import Status
from tests.support.gateway import look_ups, secure_web, start_web, users_authority, users_certificates, web

__all__ = ["look_ups", "secure_web", "start_web", "users_authority", "users_certificates", "web"]

TOKEN = "tok-1a2b3c4d5e6f"


@pytest.fixture
def ui_environ(users_certificates, look_ups, ui_environ):
    return {**ui_environ, "SSL_CERT_FILE": str(users_certificates)}


def test_a_held_connection_is_allowed_and_a_secret_is_added_outside_the_box(ui, at_jail, secure_web, start_web):
    desk, api = at_jail, start_web("host.helse.internal")
    ui.wait(desk.window.service.secrets.save(Secret("API", hosts=(api.entry,)), TOKEN, launch_only=True))
    desk.paste(
        "import os\nfrom urllib.request import urlopen\n\n"
        f"print(urlopen('{secure_web.url}').read())\nprint(urlopen('{api.url}/echo').read())\nprint(dict(os.environ))\n"
    )
    desk.set_options({"Secrets": "API"})
    desk.sees("Can use the secret API, without seeing it", desk.window.preflight)
    desk.start("Ctrl+Shift+Return")
    ui.button(desk.window.question, "Always for this project")
    desk.sees(secure_web.entry, desk.window.question)
    assert secure_web.seen == []
    desk.shot("held-connection")
    desk.click("Always for this project")
    result = desk.finish()
    assert result.status is Status.OK, result.stderr
    assert [seen.headers["Authorization"] for seen in (*secure_web.seen, *api.seen)] == [None, f"Bearer {TOKEN}"]
    assert TOKEN not in desk.console
    assert all(words in desk.console for words in ("Bearer [redacted API]", "helse-placeholder-for-API"))
    assert desk.window.question.isHidden()
    assert desk.panel.network.table.model().connections == list(result.connections)
    assert [grant.host for grant in ui.wait(desk.window.service.network.grants())] == [secure_web.entry]
    assert desk.panel.tabs.tabText(2) == "Network  2"
    desk.sees(secure_web.entry, desk.window.preflight.access)
    desk.panel.show_page("Network")
    desk.shot("network")


def test_a_denied_connection_never_reaches_the_server_until_the_remedy_is_approved(ui, at_jail, web):
    desk = at_jail
    desk.paste(f"from urllib.request import urlopen\nurlopen('{web.url}')")
    desk.start("Ctrl+Shift+Return" if desk.window.preflight.approve.isVisible() else "Ctrl+Return")
    desk.click("Deny")
    assert desk.finish().status is Status.FAILED
    assert web.seen == []
    assert not desk.window.question.isVisible()
    desk.click(f"Allow {web.entry}", desk.panel.ending)
    desk.sees("This run needs your approval")
    assert web.seen == []
    assert (desk.approve_and_run().status, len(web.seen)) == (Status.OK, 1)
