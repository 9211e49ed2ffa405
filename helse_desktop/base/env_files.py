"""Telling a file of variables, which holds secrets, from its template, which is published with the project."""

from __future__ import annotations

import re

_WORD = "(example|sample|template|tmpl|tpl|dist)"
_TEMPLATE = re.compile(rf"\.env(rc)?([._-][\w.-]+)?[._-]{_WORD}|\.?{_WORD}\.env", re.IGNORECASE)


def is_env_template(name: str) -> bool:
    """Such as `.env.example`, `.env.local.sample` and `example.env`."""
    return _TEMPLATE.fullmatch(name) is not None
