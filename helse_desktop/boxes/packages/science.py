"""The five science libraries, which the default image has and Jail and Host can be given."""

from __future__ import annotations

from helse_desktop.boxes.packages.cache import key_of
from helse_desktop.boxes.packages.interpreters import Interpreter

SCIENCE = ("matplotlib", "numpy", "pandas", "scikit-learn", "scipy")


def science_key(python: Interpreter) -> str:
    return key_of("science", python.identity)
