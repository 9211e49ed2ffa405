"""The files that ship with Helse: `resources/`, `sandbox.Dockerfile` and the manual."""

from __future__ import annotations

from pathlib import Path

_PACKAGE = Path(__file__).resolve().parents[1]


def bundled(name: str) -> Path:
    """Find `name`, given as it is at the top of the checkout.

    A wheel holds these files inside the package. An editable install has them only in the checkout.
    """
    packed = _PACKAGE / "_bundled"
    return (packed if packed.is_dir() else _PACKAGE.parent) / name
