import json

from helse_desktop.model.artifact import Artifact
from helse_desktop.model.changes import ReviewState
from helse_desktop.model.events import Status
from helse_desktop.model.policy import Level
from tests.support.past_runs import record


def listed(helse, *arguments):
    return [run["id"] for run in helse.json("history", *arguments)]


def test_a_real_run_is_found_again_by_its_output_and_shown_as_it_was_printed(helse, jail):
    ran = helse.json("run", "--yes", "--level", jail, "--language", "python", "-c", "print('ze' + 'bra')")
    assert [(run["id"], run["status"]) for run in helse.json("history", "--search", "ebr")] == [(ran["id"], "ok")]
    assert helse.json("show", "last") == ran


def test_history_lists_this_project_unless_asked_for_all(helse, history, project, tmp_path):
    first, second = record(history, project).id, record(history, project, status=Status.FAILED, level=Level.HOST).id
    other = record(history, tmp_path / "other").id
    assert listed(helse) == [second, first]
    assert listed(helse, "--all", "--limit", 2) == [other, second]
    assert listed(helse, "--level", "local", "--status", "FAILED") == [second]
    assert f"--before {second}" in helse("history", "--limit", 1).stderr
    assert listed(helse, "--before", second) == [first]


def test_what_a_run_wrote_cannot_act_on_the_terminal(helse, history, project):
    text = "a\x1b]0;title\x1b[2J\0\udcff\u202e\x9b"
    old = record(history, project)
    record(history, project, code=text, stdout=text, message=text, name=text)
    for command in (["history", "--all"], ["show", "last"], ["compare", old.id], ["export", "last"]):
        done = helse(*command)
        assert (done.returncode, done.stderr) == (0, "")
        assert "\\u202e" in done.stdout
        assert all(line.isprintable() for line in done.stdout.split("\n"))
    assert helse.json("show", "last")["stdout"] == text


def test_the_code_and_the_report_can_be_saved(helse, history, project):
    result = record(history, project, code="print('blå\x1b')")
    assert helse("show", result.id[:4], "--code").stdout == result.code
    helse("export", "last", "-o", "report.md")
    assert (project / "report.md").read_text("utf-8").startswith(f"# Helse run {result.id}")


def test_a_past_runs_outputs_can_be_saved(helse, history, database, project):
    stored = database.home.state / "artifacts" / "abc" / "table.csv"
    stored.parent.mkdir(parents=True)
    stored.write_text("a,b")
    record(history, project, id="abc", artifacts=(Artifact("table.csv", "text/csv", str(stored)),))
    assert helse.json("show", "last", "--artifacts", "out")["id"] == "abc"
    assert (project / "out" / "table.csv").read_text() == "a,b"


def test_delete_says_what_is_lost_and_needs_a_yes(helse, history, project):
    result = record(history, project, review=ReviewState.APPLIED)
    assert helse.json("pin", "last")["pinned"]
    unasked = helse("delete", "last")
    assert unasked.returncode == 1
    assert "It is pinned. Its changes can no longer be undone." in unasked.stderr
    assert helse.json("delete", "last", result.id, "--yes")["deleted"] == [result.id]
    missing = helse("show", result.id, "--json")
    assert (missing.returncode, json.loads(missing.stdout)["status"]) == (1, "error")


def test_prune_asks_only_when_it_goes_beyond_the_settings(helse, history, project):
    old, pinned = record(history, project, days_ago=40), record(history, project, days_ago=40, pinned=True)
    new = record(history, project)
    assert helse.json("prune")["deleted"] == []
    assert helse.json("prune", "--older-than", 30, "--dry-run")["deleted"] == [old.id]
    assert helse("prune", "--older-than", 30).returncode == 1
    assert "Kept beyond the limit: 1 pinned." in helse("prune", "--older-than", 30, "--yes").stderr
    assert listed(helse) == [new.id, pinned.id]


def test_a_damaged_database_is_reported_and_history_goes_on(helse, database):
    database.home.create()
    database.path.write_bytes(b"garbage" * 1000)
    done = helse("history", "--json")
    assert (done.returncode, json.loads(done.stdout)) == (0, [])
    assert "helse.damaged-" in done.stderr


def test_a_saved_secret_that_was_pasted_into_a_script_is_redacted(helse, history, project):
    unlocked = {"HELSE_PASSPHRASE": "a long enough passphrase"}
    assert helse("secret", "set", "API", "--host", "a.example", stdin="plain-looking", env=unlocked).returncode == 0
    record(history, project, code="call('plain-looking')")
    assert "call('[redacted API]')" in helse("export", "last", env=unlocked).stdout
    assert helse("export", "last").returncode == 0
