import json


def test_a_danger_exits_1_and_nothing_runs(helse, project):
    (project / "keep.txt").write_text("kept")
    (project / "wipe.sh").write_bytes("echo hi\r\nrm -rf ./*\r\n".encode("utf-16"))
    done = helse("audit", "wipe.sh", "--json", "--level", "host")
    report = json.loads(done.stdout)
    assert (done.returncode, report["language"]) == (1, "bash")
    assert [(f["rule"], f["severity"], f["line"]) for f in report["findings"]] == [("delete-project", "danger", 2)]
    assert "really delete" in report["findings"][0]["message"]
    assert {"reads", "writes", "hosts", "packages"} <= report["needs"].keys()
    assert (project / "keep.txt").exists()


def test_a_warning_exits_0_and_says_how_to_grant_what_is_needed(helse):
    done = helse("audit", "-", stdin="import requests\nrequests.get('https://a.example/b')")
    assert done.returncode == 0
    assert "warning  line 2  Contacts a.example." in done.stdout
    assert "--allow-host a.example --with requests" in done.stdout


def test_a_chat_answer_is_audited_by_block(helse, project):
    (project / "answer.md").write_text("Use `pip install rich`.\n```\nprint(1)\n```\nThen:\n```sh\nsudo ls\n```\n")
    first = helse("audit", "answer.md", "--json")
    assert json.loads(first.stdout)["needs"]["packages"] == ["rich"]
    assert (first.returncode, "--block" in first.stderr) == (0, True)
    assert helse("audit", "answer.md", "--block", "2").returncode == 1


def test_an_import_that_would_be_refused_exits_1(helse):
    done = helse("audit", "-c", "import os", "--allow-imports", "json", "--no-validation")
    assert (done.returncode, "os (line 1)" in done.stdout) == (1, True)


def test_a_language_that_helse_does_not_run_is_an_error(helse):
    report = helse.json("audit", "-c", "#include <stdio.h>")
    assert (report["status"], "C++" in report["message"]) == ("error", True)
