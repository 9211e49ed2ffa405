import pytest

from tests.support.levels import require_level


@pytest.fixture(autouse=True)
def own_git_settings(tmp_path, monkeypatch):
    """The person's settings, in place of those of whoever runs the tests."""
    settings = tmp_path / "gitconfig"
    settings.write_text('[user]\nname = Ada Lovelace\nemail = ada@example.org\n[protocol "file"]\nallow = always\n')
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(settings))
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "config"))
    return settings


@pytest.fixture
def bash(run):
    """`await bash(script)` runs it in a jail unless a level is given, and it must end well."""

    async def bash(script, level="bwrap", **options):
        result = await run(script, language="bash", level=require_level(level), **options)
        assert result.status == "ok", (result.message, result.stderr, result.notices)
        return result

    return bash
