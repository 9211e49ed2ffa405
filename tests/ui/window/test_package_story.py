"""Reading about a package, and installing it, in the window."""

import os

import pytest

from tests.support.package_servers import index, source_package, wheel

__all__ = ["index"]

SCRIPT = '# /// script\n# dependencies = ["tiny", "reqeusts"]\n# ///\nimport tiny\nprint(tiny.VERSION)\n'


@pytest.fixture
def ui_environ(index):
    return dict(os.environ)


def test_the_facts_come_before_the_approval_and_the_log_folds_away_after_the_install(desk, index, project, jail):
    index.add(wheel("tiny"), age_days=800)
    index.add(source_package("reqeusts", "SEEN = 1"), age_days=2)
    desk.launch(project).choose_level("Jail")

    desk.paste(SCRIPT)
    desk.sees("reqeusts looks like the well-known package requests", desk.window.preflight)
    desk.sees("tiny 1.0: First published 2 years ago", desk.window.preflight)
    assert index.downloads() == []
    desk.shot("package-facts")

    assert desk.approve_and_run().stdout == "1.0\n"
    log = desk.panel.console.install_log.display
    assert not log.isVisible()
    desk.shot("package-log-folded")
    desk.click("Show the install log")
    assert log.isVisible() and "tiny==1.0" in log.transcript.text()
    desk.shot("package-log-open")
