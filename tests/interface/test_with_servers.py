"""The JSON of the commands that need an engine, a bucket or E2B."""

from tests.interface import samples
from tests.support.agents import Agent, over_stdio
from tests.support.images import BASE, engine, registry, workshop  # noqa: F401
from tests.support.s3 import KEYS, s3, seaweed  # noqa: F401


def test_images(seen, helse, workshop, registry):  # noqa: F811
    workshop.dockerfile("ENV OURS=yes")
    seen.command("image build", "--trust-project")
    seen.command("image list", only=lambda image: image["name"] == workshop.name)
    seen.command("image packages")
    assert helse("run", "--yes", "--level", "docker", "--keep", "-c", "print(1)").returncode == 0
    seen.command("image containers")
    seen.command("image containers (remove)", "--rm-all", "--yes")
    seen.command("image use", "--reset")
    seen.command("image pull", registry.publish(), "--yes")
    (workshop.project / "sandbox.Dockerfile").unlink()
    seen.command("image prune", "--dry-run")
    seen.command("image rm", workshop.name, "--yes")
    seen.assert_nothing_is_lost()


def test_out_of_memory(seen, docker):
    seen.command("run", "--yes", "--level", docker, "--memory", "64", "-c", "x = b'x' * 200_000_000", exits=137)
    seen.assert_nothing_is_lost()


def test_buckets(seen, helse, project, s3, passphrase):  # noqa: F811
    samples.fill(project)
    assert helse("secret", "set", "KEYS", stdin=KEYS).returncode == 0
    seen.command("workspace storage add", "team", s3.url, "--endpoint", s3.endpoint, "--secret", "KEYS")
    seen.command("workspace storage default", "team")
    seen.command("workspace storage list")
    seen.command("workspace create", "sales")
    seen.command("workspace sync", "sales")
    seen.command("workspace list (storage)", "--storage", "team")
    seen.command("workspace move", "sales", "local")
    seen.command("workspace storage rm", "team")
    seen.assert_nothing_is_lost()


def test_e2b_templates(seen, project, e2b):
    (project / "sandbox.Dockerfile").write_text(f"FROM {BASE}\n")
    name = seen.command("image build", "--level", "e2b", "--trust-project")["name"]
    seen.command("image list", "--level", "e2b")
    seen.command("image rm", "--level", "e2b", "--yes", name)
    seen.assert_nothing_is_lost()


async def test_e2b(seen, helse, project, e2b, passphrase, monkeypatch):
    samples.fill(project)
    (project / ".env").write_text(f"E2B_API_KEY={e2b.environ['E2B_API_KEY']}\n")
    monkeypatch.delenv("E2B_API_KEY")
    seen.command("e2b files")
    seen.command("e2b key move", "--yes")
    seen.command("e2b key set", stdin=e2b.environ["E2B_API_KEY"])
    seen.command("e2b key check")
    assert helse("workspace", "create", "notes").returncode == 0
    agent = await Agent(over_stdio(project, "--yes", "--level", "e2b", "--workspace", "notes")).opened()
    try:
        await agent.shell("true")
        seen.command("e2b list")
        seen.command("e2b kill", "--all", "--yes")
    finally:
        await agent.close()
    seen.command("e2b key rm", "--yes")
    seen.assert_nothing_is_lost()
