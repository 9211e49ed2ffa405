"""The window opens, runs and saves a script without rewriting it."""

import pytest

from helse_desktop.model.languages import Language
from helse_desktop.ui.editor.files import read_file, save_file
from tests.runs.test_script_bytes import SCRIPTS, outside


@pytest.mark.parametrize("name", ["lone.sh", "quoted-end.sh", "latin.py", "japanese.py", "lone.py"])
def test_a_file_runs_as_outside_and_is_saved_as_it_was(ui, at_jail, project, name):
    desk = at_jail
    (project / name).write_bytes(SCRIPTS[name])
    document = ui.wait(desk.window.documents.open(project / name))
    desk.settle()
    assert desk.run().stdout.encode() == outside(project / name)
    desk.shot(f"script-{name}")
    assert ui.wait(desk.window.documents.save(document))
    assert (project / name).read_bytes() == SCRIPTS[name]


@pytest.mark.parametrize("data", [*SCRIPTS.values(), b"a='\r'\r\nb\r\r\n", b"a='\r'\nb\r\n", b"a\rb\r"])
def test_an_edit_leaves_the_other_lines_of_a_bash_script_alone(tmp_path, data):
    (path := tmp_path / "a.sh").write_bytes(data)
    file = read_file(path)
    save_file(file, "true; " + file.decoded.text)
    assert path.read_bytes() == b"true; " + data


def test_a_return_cannot_hide_python_in_what_looks_like_a_comment(ui, at_jail, project):
    desk = at_jail
    (project / "a.sh").write_bytes(b"# a\rprint('hidden')\n")
    document = ui.wait(desk.window.documents.open(project / "a.sh"))
    document.options["language"] = Language.PYTHON
    desk.window.controller.refresh()
    desk.sees("would end a line in Python")
