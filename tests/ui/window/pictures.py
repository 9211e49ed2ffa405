"""Makes the manual's pictures from the real window. It is no test, so it runs only when it is named:

    PICTURES=docs xvfb-run -s "-screen 0 1440x900x24" python -m pytest tests/ui/window/pictures.py

It needs Docker with the helse-sandbox image. The fonts Inter and JetBrains Mono are used if they are installed.
"""

import os
import shutil
from pathlib import Path

import pytest
from PySide6.QtWidgets import QApplication

from helse_desktop.base.bundled import bundled
from helse_desktop.ui.theme.current import Appearance, theme
from tests.support.coding_agents import add_preset
from tests.ui.window.shells import Shell

ANSWER = """This draws each region's sales by month:
```python
import matplotlib.pyplot as plt
import pandas as pd

sales = pd.read_csv("sales.csv")
sales["region"] = sales["region"].str.title()
table = sales.pivot_table("amount", "month", "region", sort=False)
table.plot.bar(rot=0, figsize=(9, 3.4), xlabel="", title="Sales by month")
plt.show()
```"""
PRICES = '''"""What an order costs."""

VAT = 1.25


def total(prices):
    return sum(prices)


def average(prices):
    return total(prices) / len(prices)
'''
TESTS = "from prices import total\n\n\ndef test_total():\n    assert total([9.99, 5]) == 18.74\n"
EDIT = '# {}\nfrom pathlib import Path\n\nfile = Path("prices.py")\nfile.write_text(file.read_text().replace({!r}, {!r}))\n'
AGENT = """echo 'A scripted agent, which stands in for a real one.'
read -rep $'\\n> ' _; sed -i 's/return sum(prices)/return round(sum(prices) * VAT, 2)/' prices.py
echo 'I changed total() in prices.py.'; pytest -q | tail -2; helse-checkpoint
read -rep $'\\n> ' _; sed -i 's|/ len(prices)|/ len(prices) if prices else 0|' prices.py
echo 'average() now returns 0 for an empty order.'; helse-checkpoint; read -rep $'\\n> ' _"""


@pytest.fixture
def shop(desk, docker, tmp_path):
    (folder := tmp_path / "shop").mkdir()
    (folder / "prices.py").write_text(PRICES)
    (folder / "test_prices.py").write_text(TESTS)
    return desk.launch(folder)


def save(desk, name):
    desk.window.status.say("")
    desk.ui.qtbot.wait(1500)
    assert "pytest-of" not in desk.text() + desk.console
    assert desk.window.grab().save(str(Path(os.environ["PICTURES"], f"{name}.png")))


def run_pasted(desk, text):
    desk.press("Ctrl+N")
    desk.paste(text)
    desk.run("Ctrl+Shift+Return")


def test_a_script_its_audit_and_its_changes(ui, desk, docker, tmp_path):
    shutil.copytree(bundled("resources/example"), folder := tmp_path / "sales")
    window = desk.launch(folder / "report.py").window
    window.resize(1440, 840)
    window.steps.set_building(False)
    window.room.keeps_audit, window.room.shares["page"] = True, 0.45
    desk.approve_and_run()
    desk.panel.show_page("Changes")
    desk.edit.go_to_line(19)
    desk.edit.verticalScrollBar().setValue(5)
    theme().set_appearance(Appearance.DARK)
    save(desk, "screenshot")
    theme().set_appearance(Appearance.LIGHT)
    window.resize(1280, 560)
    window.steps.set_building(True)
    desk.click("Review changes")
    save(desk, "review")


def test_the_first_start(ui, desk, docker, tmp_path):
    desk.environ["HOME"] = str(tmp_path)
    desk.launch(welcome=True)
    save(desk, "welcome")
    desk.click("Try the example")
    ui.button(desk.window, "Approve and run")
    save(desk, "before")
    desk.approve_and_run()
    save(desk, "after")
    desk.panel.show_page("Activity")
    save(desk, "activity")


def test_a_chart(ui, desk, docker, tmp_path):
    (folder := tmp_path / "sales").mkdir()
    shutil.copy(bundled("resources/example/sales.csv"), folder)
    window = desk.launch(folder).window
    window.room.keeps_audit, window.room.shares["page"] = True, 0.64
    QApplication.clipboard().setText(ANSWER)
    desk.press("Ctrl+V")
    ui.until(lambda: window.documents.current.title == "Charts sales.csv")
    desk.run()
    save(desk, "chart")


def test_steps(ui, shop):
    window = shop.window
    for edit in (
        ("Add VAT", "sum(prices)", "sum(prices) * VAT"),
        ("Round to cents", "sum(prices) * VAT", "round(sum(prices) * VAT, 2)"),
    ):
        run_pasted(shop, EDIT.format(*edit))
        shop.run(lambda: ui.type(window.command_bar.field, "pytest -q\n"))
    window.tabs.close_requested.emit(window.tabs.pages[0])
    window.sidebar.open("steps")
    ui.until(lambda: len(window.steps.timeline.steps) == 4)
    window.step_views.open_step(window.steps.timeline.steps[2])
    window.resize(1280, 560)
    save(shop, "steps")


def test_an_agent(ui, shop, helse_home):
    add_preset(helse_home, "demo", command=["bash", "-c", AGENT])
    shop.press("Ctrl+Shift+K")
    (agents := ui.field(dialog := ui.dialog(), "Agent")).setCurrentIndex(agents.findData("demo"))
    ui.click(dialog, "Start")
    agent = Shell(shop, ">")
    for turn, words in enumerate(("Make the test pass", "Handle an empty order"), 1):
        ui.until(lambda: agent.text.rstrip().endswith(">"))
        agent.type(f"{words}\n")
        shop.sees(f"turn {turn} changed")
    save(shop, "agent")
