"""What an approved run may still have to ask: consent to a Dockerfile or an upload, and a key for its secrets."""

from __future__ import annotations

from PySide6.QtWidgets import QWidget

from helse_desktop.service.core import Service
from helse_desktop.service.exports.runs import Plan


class CalledOffError(Exception):
    """The run is not to start, and the person knows why."""


async def ask_before_running(parent: QWidget, service: Service, plan: Plan) -> None:
    """For `Service.start`'s `before`. Raises CalledOffError if the person cancels, and the plan's obstacle if any."""
    if plan.obstacle:
        raise plan.obstacle
    if plan.image is not None and plan.image.untrusted:
        from helse_desktop.ui.images.consent import ask_consent

        if not await ask_consent(parent, plan.image):
            raise CalledOffError
        await service.images.trust(plan.image)
    if plan.policy.level.traits.is_remote:
        from helse_desktop.ui.e2b.upload import ask_before_uploading

        if not await ask_before_uploading(parent, service, plan):
            raise CalledOffError
    if names := await service.secrets_for(plan):
        from helse_desktop.ui.secrets.unlocking import ensure_unlocked

        if not await ensure_unlocked(parent, service, names):
            raise CalledOffError
