import json


def test_json_gives_each_value_with_its_source(helse, project):
    (project / ".env").write_text("HELSE_TIMEOUT=5\nHELSE_NETWORK=on\n")
    done = helse("config", "--json", env={"HELSE_SANDBOX_TYPE": "nsjail"})
    shown = json.loads(done.stdout)
    assert shown["timeout"] == {"value": 5, "source": "project"}
    assert shown["network"] == {"value": False, "source": "default"}
    assert shown["level"] == {"value": "jail", "source": "environment"}
    assert shown["jail_tool"]["value"] == "nsjail"
    assert "HELSE_NETWORK=on" in done.stderr


def test_set_and_unset_change_the_users_file(helse, project):
    (project / ".env").write_text("HELSE_TIMEOUT=5\n")
    assert "line 1 overrides it" in helse("config", "set", "HELSE_TIMEOUT=2m").stderr
    assert helse.json("config set", "memory", "2GB") == {"memory": {"value": 2048, "source": "user"}}
    assert "settings.env, line 3" in helse("config").stdout
    assert helse.json("config unset", "memory") == {"memory": {"value": 1024, "source": "default"}}


def test_nonsense_fails_with_json_and_can_be_put_right(helse, helse_home):
    refused = helse("config", "set", "timeout", "-5", "--json")
    assert (refused.returncode, json.loads(refused.stdout)["status"]) == (1, "error")
    assert "Did you mean timeout?" in helse("config", "set", "timout", "5").stderr
    assert "is not a host" in helse("config", "set", "allow-host", "a.example:99999").stderr
    (helse_home / "config" / "settings.env").write_text("HELSE_TIMEOUT=soon\n")
    assert "settings.env, line 1" in helse.json("config")["message"]
    assert helse("config", "unset", "timeout").returncode == 0
    assert helse.json("config")["timeout"]["value"] == 60


def test_trust_shows_the_lines_asks_and_can_be_withdrawn(helse, project, tmp_path):
    (project / ".env").write_text("HELSE_NETWORK=on\n")
    unasked = helse("config", "trust")
    assert (unasked.returncode, "HELSE_NETWORK=on" in unasked.stderr) == (1, True)
    assert helse("config", "--project", project, "trust", "--yes", cwd=tmp_path).returncode == 0
    assert helse.json("config")["network"] == {"value": True, "source": "project"}
    assert helse.json("config distrust")["withdrawn"]
    assert helse.json("config")["network"]["value"] is False
