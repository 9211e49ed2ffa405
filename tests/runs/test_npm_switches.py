"""The switches of a project's .npmrc reach a run, and nothing else of it does."""

import pytest

from helse_desktop.runs.npm_switches import npm_switches
from tests.support.programs import needs

TEXT = """; for the old plug-in
  legacy-peer-deps = true # until it is updated
node-linker="hoisted"
# engine-strict=true
registry=https://packages.example.test/
//packages.example.test/:_authToken=true
password=hunter2
"""


@pytest.mark.parametrize(("encoding", "newline"), [("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("utf-16", "\r\n")])
def test_only_plain_switches_are_taken(project, encoding, newline):
    (project / ".npmrc").write_text(TEXT, encoding, newline=newline)
    assert npm_switches(project) == {"npm_config_legacy_peer_deps": "true", "npm_config_node_linker": "hoisted"}


def test_a_link_is_not_followed(project, tmp_path):
    (tmp_path / "mine").write_text(TEXT)
    (project / ".npmrc").symlink_to(tmp_path / "mine")
    assert npm_switches(project) == {}


@needs("npm")
async def test_npm_in_a_box_has_the_switch_and_not_the_file(run, project, jail):
    (project / ".npmrc").write_text(TEXT)
    result = await run("npm config get legacy-peer-deps; ls -A; env | grep -c hunter2", level=jail, language="bash")
    assert result.stdout == "true\n0\n"
