"""A box in a container, which knows when its removal need not be waited for."""

from __future__ import annotations

from helse_desktop.boxes.base import BoxSpec, Command, Process
from helse_desktop.boxes.docker.link import ContainerLink
from helse_desktop.boxes.supervised import SupervisedBox, Traits


class ContainerBox(SupervisedBox):
    def __init__(self, link: ContainerLink, spec: BoxSpec, traits: Traits) -> None:
        super().__init__(link, spec, traits)
        self._link = link
        self._may_have_leftovers = False

    async def spawn(self, command: Command) -> Process:
        self._may_have_leftovers |= command.lingers
        return await super().spawn(command)

    async def close(self) -> None:
        # In Helse's own image, the supervisor can be believed when it says that everything has ended.
        is_empty = self._channel.is_idle and not self._may_have_leftovers and "supervisor" not in self.not_enforced
        self._link.removes_itself = is_empty and self._spec.policy.has_default_image and not self._spec.policy.keep
        await super().close()
