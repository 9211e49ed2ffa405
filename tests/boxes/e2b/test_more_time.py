"""A run that is given more time outlives the expiry that its sandbox began with."""

from helse_desktop.boxes.e2b import cloud_sandbox
from helse_desktop.model.events import Status
from tests.support.running import printed


async def test_more_time_carries_a_sandbox_past_its_first_expiry(run, e2b, monkeypatch):
    monkeypatch.setattr(cloud_sandbox, "EXPIRY_S", 6)
    live = await run.start("echo going; sleep 6.5", language="bash", timeout=3)
    await printed(live, "going")
    assert live.extend(60)
    assert ((await live.wait()).status, e2b.sandboxes[0].end) == (Status.OK, "killed")
