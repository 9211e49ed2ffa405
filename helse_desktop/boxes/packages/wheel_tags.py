"""Which wheels a run's Python can install, as far as that can be told without starting a box."""

from __future__ import annotations

import platform
import sys
from dataclasses import dataclass
from functools import cached_property

from packaging import tags

_MACHINES = {"amd64": "x86_64", "arm64": "aarch64"}
_NEWEST_GLIBC = 36  # of the oldest system that the default image is built on


@dataclass(frozen=True)
class Platform:
    python: str = f"{sys.version_info.major}.{sys.version_info.minor}"
    is_this_system: bool = True  # or else the Linux of an image
    patch: int | None = None  # the last part of Python's version, if that is known

    def takes(self, untrusted_wheel_name: str) -> bool:
        parts = untrusted_wheel_name.removesuffix(".whl").split("-")[-3:]
        if len(parts) < 3:
            return False
        pythons, abis, systems = (part.split(".") for part in parts)
        return any((python, abi, system) in self._tags for python in pythons for abi in abis for system in systems)

    @cached_property
    def _tags(self) -> frozenset[tuple[str, str, str]]:
        version = tuple(map(int, self.python.split(".")))
        machine = _MACHINES.get(platform.machine().lower(), platform.machine().lower())
        glibcs = ("1", "2010", "2014", *(f"_2_{minor}" for minor in range(5, _NEWEST_GLIBC + 1)))
        systems = (
            list(tags.platform_tags()) if self.is_this_system else [f"manylinux{each}_{machine}" for each in glibcs]
        )
        interpreter = f"cp{self.python.replace('.', '')}"
        found = (
            *tags.cpython_tags(version, [interpreter], systems),
            *tags.compatible_tags(version, interpreter, systems),
        )
        return frozenset((tag.interpreter, tag.abi, tag.platform) for tag in found)
