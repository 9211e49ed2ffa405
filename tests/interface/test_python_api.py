"""`helse_desktop.__all__`, and all that its functions return or raise."""

import inspect

import pytest

import helse_desktop
from tests.interface import samples
from tests.interface.shapes import json_shape, object_shape, signature
from tests.support.package_servers import index  # noqa: F401

KEYWORDS = {
    "level": ["auto", "host", "local", "jail", "bwrap", "nsjail", "docker", "e2b"],
    "language": ["auto", "python", "javascript", "typescript", "bash"],
    "mount": ["review", "read-only", "read-write", "none"],
    "workspace": ["notes"],
    "timeout": [5, 1.5],
    "memory": [256],
    "processes": [20],
    "disk": [100],
    "max_output": [3],
    "max_code_length": [5000],
    "allow_imports": ["json", ["json", "os.path"]],
    "validation": [False],
    "no_validation": [True],
    "network": [True],
    "allow_host": ["a.test", ["a.test:8080"]],
    "secret": ["KEY", ["KEY"]],
    "env_secret": ["KEY", ["KEY"]],
    "database": ["shop", ["shop"]],
    "tool": ["fetch_url", ["fetch_url"]],
    "packages": ["tiny", ["tiny"]],
    "with_": ["tiny", ["tiny"]],
    "image": ["own:1"],
    "runtime": ["runsc"],
    "keep": [True],
}


def test_names_and_signatures(seen):
    for name in helse_desktop.__all__:
        found = getattr(helse_desktop, name)
        if not inspect.isclass(found):
            seen[name] = signature(found)
        elif issubclass(found, Exception):
            bases = [base.__name__ for base in found.__mro__ if base.__name__ in (*helse_desktop.__all__, "Exception")]
            seen[name] = {"bases": bases, "()": signature(found)}
        else:
            seen[name] = "class"
    seen.assert_nothing_is_lost()


def test_keyword_options(seen, helse, project, tmp_path, passphrase, index, monkeypatch):  # noqa: F811
    monkeypatch.chdir(project)
    samples.add_database(helse, tmp_path)
    assert helse("workspace", "create", "notes").returncode == 0
    assert helse("secret", "set", "KEY", "--host", "a.test", stdin="a-value-of-ours").returncode == 0
    for name, values in KEYWORDS.items():
        for value in values:
            options = {"level": "host", "allow_imports": "json", name: value}  # So most runs are refused at once.
            assert isinstance(helse_desktop.audit("from socket import socket", **options), helse_desktop.Audit)
            result = helse_desktop.run("from socket import socket", **options)
            assert isinstance(result, helse_desktop.RunResult)
            seen.setdefault(name, []).append(value)
    assert index.seen == []
    seen.assert_nothing_is_lost()


def test_results_and_errors(seen, helse, project, tmp_path, web, jail):
    samples.fill(project)
    samples.add_database(helse, tmp_path)
    options = {"project": project, "level": jail, "database": "shop", "allow_host": samples.serve_pages(web)}
    code = samples.reaching(web)

    seen["audit"] = object_shape(helse_desktop.audit(f"{code}import requests; os.environ['KEY']", **options))
    result = helse_desktop.run(code, args=["a"], **options)
    assert all(
        (result.findings, result.changes, result.artifacts, result.connections, result.tool_calls, result.remedies)
    )
    seen["run"] = object_shape(result)
    seen["to_json"] = json_shape(helse.json("show", result.id))
    seen["run"][".not_enforced"]["[]"] = None  # What a jail cannot enforce depends on the machine.
    assert result.to_json().keys() == seen["to_json"].keys()

    returned = [helse_desktop.apply(result.id), helse_desktop.undo(result.id), *helse_desktop.history(project=project)]
    seen["apply, undo and history"] = [[isinstance(each, helse_desktop.RunResult), each.review] for each in returned]
    (project / "edited.txt").write_text("Edited meanwhile\n")
    with pytest.raises(helse_desktop.ConflictError) as conflict:
        helse_desktop.apply(result.id)
    seen["ConflictError"] = object_shape(conflict.value)
    with pytest.raises(helse_desktop.HelseError) as error:
        helse_desktop.run("print(1)", project=project, level="nowhere")
    seen["HelseError"] = object_shape(error.value)
    seen.assert_nothing_is_lost()
