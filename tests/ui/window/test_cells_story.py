"""Follow-ups and notebooks in the real window."""

import json

from PySide6.QtGui import QFontMetrics
from PySide6.QtWidgets import QApplication

from tests.support.notebooks import notebook

ANALYSIS = """import pandas as pd

df = pd.read_csv("sales.csv")
df["total"] = df["units"] * df["price"]
print(len(df), "rows")
"""
FOLLOW_UP = """Now group it:

```python
import plotly.express as px

by_region = df.groupby("region", as_index=False)["total"].sum()
px.bar(by_region, x="region", y="total", title="Sales by region").show()
by_region
```
"""


def test_a_follow_up_uses_the_frame_of_the_analysis_and_shows_a_table_and_a_chart(desk, project, docker):
    (project / "sales.csv").write_text("region,units,price\nnorth,2,10\nsouth,1,5\nnorth,1,7\n")
    desk.environ["HELSE_SANDBOX_TYPE"] = docker
    desk.launch(project).paste(ANALYSIS)
    first = desk.run()

    desk.paste(FOLLOW_UP)
    desk.sees("This code uses “df” from the code that ran before it.")
    desk.shot("follow-up-offered")
    result = desk.run(lambda: desk.click("Continue"))

    assert desk.window.tabs.documents[0].edit.code() == ANALYSIS
    assert (result.follows, result.stderr) == (first.id, "")
    assert [artifact.name for artifact in result.artifacts] == ["chart-1.html", "table-1.csv"]
    assert "north     27" in desk.console
    desk.shot("follow-up-done")


def test_when_the_box_has_gone_the_window_says_so_and_runs_the_earlier_steps_again(at_jail):
    desk = at_jail
    desk.paste("import statistics\nnumbers = [1, 2, 6]")
    desk.run()
    desk.paste("numbers")
    desk.sees("This code uses “numbers” from the code that ran before it.")
    desk.ui.wait(desk.window.service.sessions.stop_all())

    desk.click("Continue")
    desk.sees("The earlier variables are gone.")
    desk.sees("The session was stopped. This code needs “numbers”.")
    desk.shot("follow-up-expired")
    result = desk.run(lambda: desk.click("Run the earlier code again"))

    assert (result.stdout, result.code) == ("[1, 2, 6]\n", desk.edit.code())
    desk.paste("statistics.mean(numbers)")
    assert desk.run().stdout == "3\n"
    assert "NameError" in desk.run(lambda: desk.click("Run by itself")).stderr


def test_a_script_does_not_run_on_the_variables_of_its_own_last_version(at_jail):
    lines = ["import statistics", "numbers = [1, 2]", "a = 1", "b = 2", "print(numbers)"]
    at_jail.paste("\n".join(lines))
    at_jail.run()

    at_jail.paste("\n".join(lines[:1] + lines[2:]))

    assert "NameError" in at_jail.run().stderr


def test_a_notebook_opens_as_cells_that_run_one_by_one_and_is_saved_as_a_notebook(at_jail, project):
    desk, path = at_jail, project / "book.ipynb"
    path.write_text(notebook("%matplotlib inline\nx = 20", "x += 1\nx", markdown="# Sums\n\nSome words."))
    desk.ui.wait(desk.window.documents.open(path))
    desk.edit.go_to_line(7)
    desk.sees("Cell 1 of 2")

    outputs = [desk.run("Shift+Return").stdout for _ in range(3)]
    desk.shot("notebook")
    again = desk.run(lambda: desk.click("Run to here"))
    whole = desk.run()

    assert (outputs, again.stdout, whole.stdout) == (["", "21\n", "22\n"], "21\n", "21\n")
    assert [artifact.name for artifact in whole.artifacts] == ["book.executed.ipynb"]
    desk.click("Add cell")
    desk.edit.insert_code("x * 2")
    assert desk.run("Shift+Return").stdout == "42\n"
    desk.press("Ctrl+S")
    desk.ui.until(lambda: not desk.window.documents.current.is_unsaved)
    assert [cell["source"] for cell in json.loads(path.read_text())["cells"]][2:] == [["x += 1\n", "x"], ["x * 2"]]


def test_a_character_that_no_font_has_is_explained_with_the_fix(at_jail):
    metrics = QFontMetrics(QApplication.font())
    lacking = next(chr(code) for code in range(0x18800, 0x18A00) if not metrics.inFontUcs4(code))

    at_jail.paste(f"print('é')\nprint('{lacking}')")

    at_jail.sees("Line 2 has a character that no installed font can draw")
