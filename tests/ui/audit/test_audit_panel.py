import pytest
from PySide6.QtCore import Qt

from helse_desktop.auditing.answers.reading import read_answer
from helse_desktop.auditing.audit import audit_code
from helse_desktop.auditing.revisions import compare
from helse_desktop.files.text_page import ADDED
from helse_desktop.model.languages import Language
from helse_desktop.model.policy import Level, Policy
from helse_desktop.ui.audit.answer_picker import AnswerPicker
from helse_desktop.ui.audit.panel import AuditPanel
from tests.support.answers import ANSWER
from tests.ui.driving import unnamed_controls

SCRIPT = """import os, shutil, requests, pandas
shutil.rmtree("out")
reply = requests.get("https://api.example.org/rates", auth=os.environ["RATES_TOKEN"])
open("out/<b>rates.csv", "w").write(reply.text)
os.remove(os.path.expanduser("~/notes.txt"))
"""


def show(panel, code, ran=None, **options):
    policy = Policy(level=Level.DOCKER, **options)
    audit = audit_code(code, Language.PYTHON, policy)
    revision = ran and compare(ran, audit_code(ran, Language.PYTHON, policy).findings, code, audit.findings)
    panel.show_audit(audit, policy, revision)


def heard(signal):
    values = []
    signal.connect(values.append)
    return values


@pytest.fixture
def panel(ui):
    panel = AuditPanel()
    ui.show(panel, 320, 760)
    return panel


def test_the_gravest_finding_comes_first_with_its_severity_in_words(ui, panel):
    show(panel, SCRIPT)
    assert [row.severity.text() for row in panel.rows] == ["Danger", "Warning", "Warning", "Warning", "Info"]
    ui.sees(panel, "Writes out/<b>rates.csv.")
    assert unnamed_controls(panel) == []


def test_a_click_the_keyboard_and_next_finding_all_jump_to_the_line(ui, qtbot, panel):
    lines = heard(panel.line_requested)
    show(panel, SCRIPT)
    qtbot.mouseClick(panel.rows[1], Qt.MouseButton.LeftButton)
    ui.sees(panel, "Why it matters")
    qtbot.keyClick(panel.rows[1], Qt.Key.Key_Up)
    qtbot.keyClick(panel.focusWidget(), Qt.Key.Key_Return)
    panel.next_finding(backwards=True)
    ui.click(panel, "Next finding")
    assert lines == [2, 5, 4, 5]


def test_each_need_is_granted_with_one_click(ui, panel):
    granted = [heard(signal) for signal in (panel.host_requested, panel.package_requested, panel.secret_requested)]
    show(panel, SCRIPT)
    for name in ("Allow api.example.org", "Add requests", "Give RATES_TOKEN"):
        ui.click(panel, name)
    for name in ("Allow host api.example.org", "Give secret RATES_TOKEN"):  # beside their findings
        ui.click(panel, name)
    assert granted == [["api.example.org"] * 2, ["requests"], ["RATES_TOKEN"] * 2]
    show(panel, SCRIPT, allowed_hosts=("api.example.org",), packages=("Requests>=2",), secrets=("RATES_TOKEN",))
    for state in ("Allowed", "Added", "Given", "In the image"):
        ui.sees(panel.needs, state)
    assert not any(row.grant.isVisible() for row in panel.rows)


def test_a_host_that_a_secret_or_a_remembered_grant_opens_is_not_offered_again(ui, panel):
    panel.show_audit(audit_code(SCRIPT, Language.PYTHON, Policy(allowed_hosts=("api.example.org",))), Policy())
    ui.sees(panel.needs, "Allowed")


def test_a_host_that_is_not_known_is_never_offered(ui, panel):
    show(panel, "import urllib.request as u\nu.urlopen(input())")
    ui.sees(panel.needs, "Chosen at run time")
    assert "Allow" not in ui.text(panel.needs)


def test_thousands_of_findings_are_paged_and_all_can_be_reached(ui, panel):
    lines = heard(panel.line_requested)
    show(panel, "import os\n" + "".join(f"os.remove('f{n}')\n" for n in range(2000)))
    ui.click(panel.more_button)
    assert (len(panel.rows), panel.rows[0].finding.line) == (20, 22)
    panel.next_finding(backwards=True)
    assert (lines, panel.rows[-1].is_current) == ([2001], True)


def test_a_revised_script_shows_what_changed_and_which_findings_are_new(ui, panel):
    show(panel, SCRIPT, ran=SCRIPT.rpartition("os.remove")[0])
    assert [row.finding.line for row in panel.rows if row.new_badge.isVisible()] == [5]
    ui.click(panel, "Show what changed")
    diff = ui.dialog().diff
    assert [line + 1 for kind, _, _, line in ui.until(lambda: diff.rows) if kind == ADDED] == [5]
    ui.screenshot(ui.dialog(), "audit-revision")
    ui.click(ui.dialog(), "Close")


def test_every_state_says_what_it_is(ui, panel):
    ui.sees(panel, "No script yet")
    panel.show_busy()
    ui.sees(panel, "Reading the script")
    panel.show_problem("This looks like C++.")
    ui.sees(panel, "This looks like C++.")
    show(panel, "print(1)")
    ui.sees(panel, "It is advice")
    show(panel, "print(1")
    ui.sees(panel, "It may do more than is listed here.")
    assert "It is advice" not in ui.text(panel)
    show(panel, "import os", allowed_imports=("json",), validation=False)
    ui.sees(panel, "os (line 1)")
    ui.sees(panel, "Audit warnings are turned off")
    panel.show_unforeseen(["Created a.txt"])
    ui.sees(panel, "Created a.txt")
    panel.show_unforeseen([])
    assert "Created a.txt" not in ui.text(panel)


def test_the_picker_joins_the_ticked_blocks_and_installs_only_ticked_packages(ui, qtbot):
    picker = AnswerPicker(read_answer(ANSWER))
    ui.show(picker)
    assert (picker.script.code.count("double"), picker.script.packages) == (2, ())
    picker.blocks.setCurrentRow(0)
    qtbot.keyClick(picker.blocks, Qt.Key.Key_Space)
    ui.sees(picker, "cannot be joined")
    assert not picker.use_button.isEnabled()
    qtbot.keyClick(picker.blocks, Qt.Key.Key_Space)
    picker.blocks.setCurrentRow(2)
    assert picker.preview.code().startswith("for n in")
    qtbot.keyClick(picker.blocks, Qt.Key.Key_Space)
    picker.packages["rich"].click()
    assert unnamed_controls(picker) == []
    ui.click(picker, "Use this code")
    assert picker.script == ("def double(n):\n    return n * 2\n", Language.PYTHON, ("rich",))
