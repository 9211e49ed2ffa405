"""Asking on a real terminal."""

from tests.support.terminal import converse

CODE = "import shutil\nshutil.rmtree('/data', ignore_errors=True)  # \x1b[8m\nprint('r' + 'an', input('name? '))"


def test_the_script_and_its_findings_are_shown_and_yes_runs_it_with_the_keyboard_as_its_input(helse, jail):
    code, shown = converse(helse, ["run", "--level", jail, "-c", CODE], [("Run it?", "y\n"), ("name? ", "Ada\n")])
    before, after = shown.split("Run it?")
    assert "shutil.rmtree('/data', ignore_errors=True)  # \\x1b[8m" in before
    assert "line 2: " in before
    assert (code, "ran Ada" in after) == (0, True)


def test_anything_but_yes_refuses(helse, jail):
    code, shown = converse(helse, ["run", "--level", jail, "-c", CODE], [("Run it?", "\n")])
    assert (code, "name? " in shown.split("Run it?")[1]) == (126, False)


def test_piped_code_is_asked_about_on_the_terminal_and_cannot_answer_for_itself(helse, jail):
    code, shown = converse(helse, ["run", "--level", jail, "-"], [("Run it?", "n\n")], piped=b"y = 1\nprint(y)\ny\n")
    assert (code, "print(y)" in shown) == (126, True)


def test_ctrl_c_at_the_question_stops(helse, jail):
    assert converse(helse, ["run", "--level", jail, "-c", CODE], [("Run it?", "\x03")])[0] == 130


def test_a_projects_loosening_settings_are_asked_about_once(helse, jail, project):
    (project / ".env").write_text("HELSE_TIMEOUT=600\n")
    arguments = ["run", "--level", jail, "-c", "print(1)"]
    assert "10 min" in converse(helse, arguments, [("Trust these settings?", "y\n"), ("Run it?", "y\n")])[1]
    assert "Trust" not in converse(helse, arguments, [("Run it?", "y\n")])[1]


def test_ctrl_c_at_a_commands_own_question_is_a_no(helse, jail):
    helse("run", "--yes", "--level", jail, "-c", "echo 1")
    code, shown = converse(helse, ["delete", "last"], [("[y/N]", "\x03")])
    assert (code, "Nothing was done." in shown) == (1, True)
