"""What an approved run may still have to ask: consent to a Dockerfile or an upload, and a key for its secrets."""

from __future__ import annotations

from PySide6.QtWidgets import QWidget

from helse_desktop.policy import Level
from helse_desktop.runner.plan import Plan
from helse_desktop.service.core import Service


async def ask_before_running(parent: QWidget, service: Service, plan: Plan) -> bool:
    if plan.image is not None and plan.image.untrusted:
        from helse_desktop.ui.images.consent import ask_consent

        if not await ask_consent(parent, plan.image):
            return False
        await service.images.trust(plan.image)
    if plan.policy.level is Level.E2B:
        from helse_desktop.ui.e2b.upload import ask_before_uploading

        if not await ask_before_uploading(parent, service, plan):
            return False
    bucket_keys = await service.workspaces.secrets_of(plan.workspace.name) if plan.workspace else ()
    if names := (*plan.secret_names, *bucket_keys):
        from helse_desktop.ui.secrets.unlocking import ensure_unlocked

        return await ensure_unlocked(parent, service, names)
    return True
