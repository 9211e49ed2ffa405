"""A copy of Helse gets one more row in `Policy`, which says nothing about safety, and no other edit."""

import json
import os
import shutil
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

import helse_desktop
from helse_desktop.base.bundled import bundled
from helse_desktop.model import policy

ROW = '    device: str = Option("device", "Sound device", Name(r"\\w+", "a word"), "Where it plays.").field("mute")\n'
END_OF_TABLE = "    # fmt: on\n"


@pytest.fixture(scope="module")
def edited(tmp_path_factory):
    root, package = tmp_path_factory.mktemp("edited"), Path(helse_desktop.__file__).parent
    shutil.copytree(package, root / package.name)
    (root / "resources").symlink_to(bundled("resources"))
    table = root / Path(policy.__file__).relative_to(package.parent)
    table.write_text(table.read_text().replace(END_OF_TABLE, ROW + END_OF_TABLE))
    return root


@pytest.fixture
def python(edited, project):
    def call(*arguments, **variables):
        env = {**os.environ, "PYTHONPATH": str(edited), "QT_QPA_PLATFORM": "offscreen", **variables}
        return subprocess.run(
            [sys.executable, *arguments], cwd=project, env=env, input="", capture_output=True, text=True, check=False
        )

    return call


@pytest.fixture
def command(python):
    return lambda *arguments, **variables: python("-m", "helse_desktop", *arguments, **variables)


@pytest.fixture
def printed_by(python):
    def call(code):
        done = python("-c", textwrap.dedent(code))
        assert done.returncode == 0, done.stderr
        return done.stdout.splitlines()

    return call


def test_it_has_a_flag_with_its_help_and_default(command):
    assert "--device NAME Where it plays. [default: mute]" in " ".join(command("run", "--help").stdout.split())
    assert '--device cannot be "a b". Use a word.' in command("run", "-c", "pass", "--device", "a b").stderr


def test_it_is_asked_about_and_history_keeps_it(command, jail):
    def run(*options):
        return command("run", "--json", "--level", jail, "-c", "print(1)", *options, HELSE_MODE="auto")

    assert json.loads(run().stdout)["status"] == "ok"
    unapproved = run("--device", "speaker")
    assert (json.loads(unapproved.stdout)["status"], "Sound device: speaker" in unapproved.stderr) == ("refused", True)
    approved = json.loads(run("--device", "speaker", "--yes").stdout)
    assert approved["status"] == "ok"
    assert "Sound device speaker" in " ".join(command("show", approved["id"]).stdout.replace(":", "").split())


def test_it_is_a_setting_that_a_project_needs_consent_for(command, project):
    def in_force(**variables):
        return tuple(json.loads(command("config", "--json", **variables).stdout)["device"].values())

    command("config", "set", "device", "headset")
    (project / ".env").write_text("HELSE_DEVICE=speaker\n")
    assert in_force() == ("headset", "user")
    assert "HELSE_DEVICE=speaker (sound device; otherwise headset)" in command("config", "trust", "--yes").stderr
    assert in_force() == ("speaker", "project")
    assert in_force(HELSE_DEVICE="bell") == ("bell", "environment")


def test_it_is_a_keyword_of_the_python_api(printed_by, jail):
    code = f"""
        import helse_desktop as helse
        print(helse.run("print(1)", level={jail!r}, device="speaker").status, helse.history()[0].policy.device)
    """
    assert printed_by(code) == ["ok speaker"]


def test_it_needs_a_box_of_its_own(printed_by):
    code = """
        from helse_desktop.model.policy import Level, Policy
        plain, loud = Policy(Level.JAIL), Policy(Level.JAIL, device="speaker")
        print(plain.why_new_box(loud))
        print(plain.can_start_ahead, loud.can_start_ahead, plain.made_of == loud.made_of)
        print(plain.is_closed, loud.is_closed)
    """
    assert printed_by(code) == ["The sound device has changed", "True False False", "True False"]


def test_the_window_has_its_fields_and_shows_its_access(printed_by):
    code = """
        from collections import defaultdict
        from PySide6.QtWidgets import QApplication, QLineEdit
        from helse_desktop.config.settings import Settings
        from helse_desktop.model.policy import Level, Policy
        from helse_desktop.service.core import Service
        from helse_desktop.ui.running.preview import reach_of
        from helse_desktop.ui.running.policy_editor import PolicyEditor
        from helse_desktop.ui.settings.dialog import SettingsDialog

        def field(dialog):
            [found] = [each for each in dialog.findChildren(QLineEdit) if each.accessibleName() == "Sound device"]
            return found

        application = QApplication()
        settings, editor = SettingsDialog(Service()), PolicyEditor(None, Settings(), None, defaultdict(list))
        print(field(settings).placeholderText(), field(editor).text())
        field(editor).setText("speaker")
        editor.choose("use")
        print(editor.changes)
        for level in (Level.JAIL, Level.HOST):
            print(*(row.words for row in reach_of(Policy(level, **editor.changes), has_project=True) if "Sound" in row.words))
    """
    assert printed_by(code) == ["mute mute", "{'device': 'speaker'}", *["Sound device: speaker"] * 2]
