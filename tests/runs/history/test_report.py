import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from helse_desktop.model.changes import Change, ChangeKind
from helse_desktop.model.events import Status
from helse_desktop.model.findings import Finding, Severity
from helse_desktop.model.policy import Level
from helse_desktop.runs.history.comparison import compare_runs
from helse_desktop.runs.history.report import write_report
from tests.support.past_runs import past_run, record

PIECES = ["`", "```", "````", "~~~", "\n", "\r", "# ", "<img src=x>", "[a](b)", "![a](b)", "*", "_", "\\", "a", " "]
MARKUP = st.lists(st.sampled_from([*PIECES, "\0", "\udcff", "\u2028", "\x0c", "\x1b[2J", "|", "~~"])).map("".join)
KEY = "ghp_" + "a1B2" * 9


def shape(markdown):
    tokens = MarkdownIt("commonmark").enable(["table", "strikethrough"]).parse(markdown)
    return [(token.type, [child.type for child in token.children or () if child.type != "text"]) for token in tokens]


def run_full_of(text):
    return past_run(
        f"/projects/{text}",
        **dict.fromkeys(("code", "stdout", "stderr", "message", "name"), text),
        args=(text,),
        findings=(Finding("rule", Severity.INFO, 1, text),),
        changes=(Change(text, ChangeKind.ADDED),),
    )


@given(MARKUP, st.booleans())
@example("`" * 300 + "\n# out", False)
def test_nothing_in_a_run_can_change_the_shape_of_its_report(text, for_ai):
    report = write_report(run_full_of(f"{text}x"), {}, for_ai=for_ai)
    assert shape(report) == shape(write_report(run_full_of("x"), {}, for_ai=for_ai))
    assert all(line.isprintable() for line in report.split("\n"))
    assert "`" * 256 not in report


def test_the_code_can_be_taken_out_again_unchanged():
    code = 'print("""\n```python\n\tindented\n```\n""")\n'
    fence = next(token for token in MarkdownIt().parse(write_report(past_run(code=code), {})) if token.type == "fence")
    assert (fence.info, fence.content) == ("python", code)


@pytest.mark.parametrize("for_ai", [False, True])
def test_keys_and_known_values_are_redacted_everywhere(for_ai):
    report = write_report(run_full_of(f"{KEY} plain-words"), {"plain-words": "API"}, for_ai=for_ai)
    assert "a1B2" not in report
    assert "plain-words" not in report
    assert "[redacted API]" in report


def test_a_key_is_redacted_when_it_is_coloured_or_lies_across_the_cut():
    stdout = f"{KEY[:8]}\x1b[1m{KEY[8:]}\n" + f"{KEY} " * 2000
    assert "a1B2" not in write_report(past_run(stdout=stdout), {}, for_ai=True)


async def test_values_from_the_environment_and_the_projects_dot_env_are_redacted(service, project):
    service.parts.environ["DEPLOY_TOKEN"] = "correct-horse"
    (project / ".env").write_text("DB_PASSWORD='battery staple'\nAPP_NAME=wonderful\n")
    result = record(service.parts.history, project, stdout="correct-horse, battery staple, wonderful")
    assert "[redacted DEPLOY_TOKEN], [redacted DB_PASSWORD], wonderful" in await service.history.export(result.id)


def test_the_report_for_the_ai_is_short_and_keeps_the_error():
    stdout = "".join(f"line {number}\n" for number in range(100_000))
    result = past_run(status=Status.FAILED, exit_code=1, stdout=stdout, stderr="10%\r100%\nKeyError: 'x'\n")
    report = write_report(result, {}, for_ai=True)
    assert len(report) < 8000
    for expected in ("corrected script", "Exit code: 1", "line 0\n", "left out", "line 99999\n", "\n100%\nKeyError"):
        assert expected in report
    assert stdout in write_report(result, {})


def test_a_comparison_names_what_differs_and_what_does_not():
    old = past_run(code="a\nb\nc\n", stdout="\x1b[1msame\n", status=Status.FAILED, exit_code=1)
    new = past_run(code="a\r\nB\0\udcff\r\nc", stdout="same\n", exit_code=0, level=Level.HOST)
    comparison = compare_runs(old, new)
    assert [fact.label for fact in comparison.facts if fact.differs] == ["Status", "Exit code", "Level", "Network"]
    assert [section.name for section in comparison.sections if section.differs] == ["code"]
    expected = {"added": 1, "removed": 1, "diff": "@@ -1,3 +1,3 @@\n a\n-b\n+B\\x00\\xff\n c\n"}
    assert comparison.to_json()["sections"]["code"] == expected
