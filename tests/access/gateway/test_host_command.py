"""`helse host`, as a person types it."""

import json


def hosts(grants):
    return [grant["host"] for grant in grants]


def test_hosts_are_allowed_listed_and_revoked_by_project(helse, project, tmp_path):
    other = tmp_path / "other"
    other.mkdir()
    assert helse("host", "allow", "A.test:443", "a.test:80", "a.test.b.test", "*.c.test").returncode == 0
    helse("host", "allow", "d.test", "--project", other)
    assert hosts(helse.json("host revoke", "a.TEST")) == ["a.test:443", "a.test:80"]
    assert [line.split()[0] for line in helse("host", "list").stdout.splitlines()] == ["*.c.test", "a.test.b.test"]
    other.rmdir()
    assert hosts(helse.json("host revoke", "--all", "--project", other)) == ["d.test"]
    assert {grant["project"] for grant in helse.json("host list", "--all")} == {str(project)}


def test_a_mistake_changes_nothing_and_is_explained(helse):
    bad = helse("host", "allow", "--json", "good.test", "https://bad.test/x")
    assert (bad.returncode, json.loads(bad.stdout)["message"].endswith("Write bad.test.")) == (1, True)
    unknown = helse("host", "revoke", "good.test")
    assert (unknown.returncode, "is not remembered" in unknown.stderr) == (1, True)
    assert helse("host", "revoke").returncode == 2
    assert "--project" in helse("host", "allow", "a.test", cwd="/").stderr
