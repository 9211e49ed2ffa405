"""Removing whatever looks like a key or a password from text that is about to be shared.

This catches keys that Helse was never given. It goes by shape, so it can miss one.
"""

from __future__ import annotations

import re
from collections.abc import Iterable

_MARK = "[redacted]"

_TOKEN_SHAPES = (
    r"gh[pousr]_[A-Za-z0-9]{20,}",  # GitHub
    r"github_pat_\w{22,}",
    r"gl(?:pat|dt|rt|ptt|cbt)-[\w.-]{19,}\w",  # GitLab
    r"sk-(?=[\w-]{0,60}[0-9A-Z])[\w-]{20,}",  # OpenAI, Anthropic and others
    r"[sr]k_(?:live|test)_[A-Za-z0-9]{16,}",  # Stripe
    r"(?:hf|npm|gsk)_[A-Za-z0-9]{30,}",  # Hugging Face, npm, Groq
    r"pypi-AgE[\w-]{40,}",
    r"e2b_[0-9a-f]{20,}",
    r"xox[abeprs]-[A-Za-z0-9-]{10,}",  # Slack
    r"(?:AKIA|ASIA)[A-Z0-9]{16}\b",  # AWS
    r"AIza[\w-]{35}",  # Google
    r"ya29\.[\w-]{20,}",
    r"SG\.[\w-]{16,}\.[\w-]{16,}",  # SendGrid
    r"eyJ[\w-]{8,}\.eyJ[\w-]{8,}\.[\w-]*",  # a JSON web token
)
_SECRET_WORD = r"(?:secret|token|passw(?:or)?d|passphrase|(?:api|access|secret|private|account)[_-]?key)"
_SECRET_HINTS = ("secret", "token", "pass", "key")

# Each pattern's group `secret` is what goes. Every repeat is bounded or cannot start again inside itself, which
# keeps the time linear on any output. A key that was cut off has no END line, so its body is matched by its alphabet.
_PRIVATE_KEY = (
    r"(?P<secret>-----BEGIN [A-Z ]{0,20}PRIVATE KEY(?: BLOCK)?-----"
    r"(?:(?:\s|\\[rn]){0,200}+(?:[A-Za-z0-9+/=]{16,}+|(?:Proc-Type|DEK-Info): [\w,-]++))*+"
    r"(?:(?:[\sA-Za-z0-9+/=]|\\[rn]){0,200}+-----END [A-Z ]{0,20}PRIVATE KEY(?: BLOCK)?-----)?)"
)
# These lie within one line. Each is tried only on text that holds one of its hints, which is far quicker to find out.
_LINE_PATTERNS = (
    (("",), rf"(?<![\w-])(?P<secret>{'|'.join(_TOKEN_SHAPES)})"),
    (("://",), r"://[^\s/:@\"']{0,200}+:(?P<secret>(?![${])[^\s/\"']{1,200})@"),
    (
        ("authorization",),
        r"(?i)authorization[\"']?\]? {0,3}[:=,] {0,3}[\"']?(?:bearer|basic|token) (?P<secret>[\w.~+/=-]{8,})",
    ),
    (("bearer",), r"\bBearer (?P<secret>(?=[\w.~+/=-]{0,40}\d)[\w.~+/=-]{16,})"),
    # A quoted literal given to a name such as `password`, but not a template that stands for one.
    (
        _SECRET_HINTS,
        rf"(?i){_SECRET_WORD}[\"']?\]?[ \t]{{0,8}}[:=][ \t]{{0,8}}(?P<quote>[\"'])"
        r"(?P<secret>(?![$<{%\[])[^\s\"']{6,500}+)(?P=quote)",
    ),
    # Without quotes it could be a variable's name, so it must hold a digit and be no call or lookup.
    (
        _SECRET_HINTS,
        rf"(?i){_SECRET_WORD}(?:=|: )(?P<secret>(?=[\w+/=~!@#*-]{{0,60}}\d)[\w+/=~!@#*-]{{8,500}}+)(?![(\[]|\.\w)",
    ),
)
# A search holds the interpreter's lock to its end, so one over all of a long output would freeze the window.
_BLOCK_OF_LINES = r"(?s).{1,16384}[^\n]*"
_SECRET_NAME = re.compile(r"(KEY|TOKEN|SECRET|PASSWORD|PASSWD|PASSPHRASE|CREDENTIALS?)(_|$)", re.IGNORECASE)
_MIN_SECRET_LENGTH = 8
_MAX_SECRETS = 200


def likely_secrets(variables: Iterable[tuple[str, str]]) -> dict[str, str]:
    """Value -> name, for the variables whose names say that they hold a secret."""
    found = [
        (value, name)
        for name, value in variables
        if len(value) >= _MIN_SECRET_LENGTH and _SECRET_NAME.search(name) and not value.startswith(("/", "~"))
    ]
    return dict(found[:_MAX_SECRETS])


def redact_patterns(text: str) -> str:
    return re.sub(_BLOCK_OF_LINES, _redact_block, re.sub(_PRIVATE_KEY, _without_secret, text))


def _redact_block(block: re.Match[str]) -> str:
    text, lowered = block[0], block[0].lower()
    for hints, pattern in _LINE_PATTERNS:
        if any(hint in lowered for hint in hints):
            text = re.sub(pattern, _without_secret, text)
    return text


def _without_secret(match: re.Match[str]) -> str:
    start, end = match.span("secret")
    return match.string[match.start() : start] + _MARK + match.string[end : match.end()]
