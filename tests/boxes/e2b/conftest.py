import pytest

from helse_desktop.boxes.e2b import admission, templates
from helse_desktop.boxes.e2b import cloud_sandbox as cloud_sandbox
from tests.support.keyring import gnome_keyring  # noqa: F401
from tests.support.running import Runner


class CloudRunner(Runner):
    async def start(self, code, **options):
        return await super().start(code, **{"level": "e2b", **options})


@pytest.fixture
def run(e2b, service, project):
    """As the usual one, at the E2B level."""
    return CloudRunner(service, project)


@pytest.fixture(autouse=True)
def short_pauses(monkeypatch):
    monkeypatch.setattr(admission, "PACE_S", 0.02)
    monkeypatch.setattr(templates, "POLL_S", 0.02)


@pytest.fixture
def quick_renewals(monkeypatch):
    monkeypatch.setattr(cloud_sandbox, "RENEWALS_PER_EXPIRY", 1200)
