import os

import pytest

from helse_desktop.base.errors import HelseError, InputError
from helse_desktop.boxes.e2b.keys import tidy_key
from helse_desktop.model.policy import Level
from helse_desktop.service.core import Service
from tests.support.folders import files_holding
from tests.support.package_servers import index, wheel  # noqa: F401
from tests.support.running import Runner


@pytest.fixture
def key(e2b, monkeypatch):
    """A good key that Helse does not have yet."""
    monkeypatch.delenv("E2B_API_KEY")
    return e2b.key


def test_a_key_is_checked_kept_in_the_keyring_used_and_removed(key, gnome_keyring, helse, helse_home):
    wrong = helse("e2b", "key", "set", stdin="e2b_wrong\n")
    assert (wrong.returncode, "did not accept" in wrong.stderr, gnome_keyring.entries()) == (1, True, {})
    assert helse.json("e2b key set", stdin=f" {key}\r\n")["source"] == "saved in Helse"
    assert helse.json("run", "--yes", "--level", "e2b", "-c", "print(1)")["stdout"] == "1\n"
    assert (list(gnome_keyring.entries().values()), files_holding(helse_home, key)) == ([key], [])
    assert helse.json("e2b key rm", "--yes")["source"] is None
    assert gnome_keyring.entries() == {}


@pytest.mark.parametrize("variable", ["E2B_API_KEY", "E2_API_KEY"])
async def test_either_variable_gives_the_key_and_only_a_refresh_asks_e2b(key, e2b, variable):
    async with Service({**os.environ, variable: key}) as service:
        assert ((await service.probe())[Level.E2B].available, e2b.requests) == (True, [])
        assert ((await service.probe(refresh=True))[Level.E2B].available, len(e2b.requests)) == (True, 1)


async def test_a_projects_key_is_used_only_once_trusted_and_for_its_installs_too(key, index, service, project):  # noqa: F811
    (project / ".env").write_text(f"E2_API_KEY={key}\n")
    index.add(wheel("tiny"))
    run = Runner(service, project)
    assert "no E2B key" in (await run("print(1)", level="e2b")).message
    result = await run("import tiny; print(tiny.VERSION)", level="e2b", trust_project=True, **{"with": ["tiny"]})
    assert result.stdout == "1.0\n", result.message


@pytest.mark.parametrize(("encoding", "newline"), [("utf-8-sig", "\r\n"), ("utf-16", "\n")])
async def test_moving_a_key_takes_only_its_line_out_of_the_file(
    key, gnome_keyring, service, project, encoding, newline
):
    file = project / ".env"
    file.write_text(f'# blå\nexport E2_API_KEY = "{key}"\nOTHER=1\n', encoding=encoding, newline=newline)
    file.chmod(0o640)
    assert await service.e2b.move_key(project) == file
    assert (file.read_bytes(), file.stat().st_mode & 0o777) == (
        f"# blå{newline}OTHER=1{newline}".encode(encoding),
        0o640,
    )
    assert (list(gnome_keyring.entries().values()), os.listdir(project)) == ([key], [".env"])


@pytest.mark.parametrize("is_good", [False, True], ids=["a wrong key", "no keyring"])
async def test_a_key_that_cannot_be_saved_stays_in_its_file(key, service, project, is_good):
    (project / ".env").write_text(text := f"E2B_API_KEY={key if is_good else 'e2b_wrong'}\n")
    with pytest.raises(HelseError, match="keyring" if is_good else "did not accept"):
        await service.e2b.move_key(project)
    assert (project / ".env").read_text() == text


@pytest.mark.parametrize(
    "pasted", ["e2b_ab", " e2b_ab\r\n", "\ufeff'e2b_ab'", 'export E2B_API_KEY="e2b_ab"', "E2_API_KEY=e2b_ab"]
)
def test_a_key_is_understood_however_it_was_pasted(pasted):
    assert tidy_key(pasted) == "e2b_ab"


@pytest.mark.parametrize("pasted", ["", "E2B_API_KEY=", "two words", "e2b_a\r\nX-Other: 1", "e2b_å", "a" * 5000])
def test_what_cannot_be_a_key_is_refused(pasted):
    with pytest.raises(InputError):
        tidy_key(pasted)
