"""Removing whatever looks like a key or a password from text that is about to be shared.

This catches keys that Helse was never given. It goes by shape, so it can miss one.
"""

from __future__ import annotations

import re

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

# Each pattern's group `secret` is what goes. Every repeat is bounded or cannot start again inside itself, which
# keeps the time linear on any output.
_PATTERNS = (
    # A key that was cut off has no END line, so its body is matched by its alphabet.
    r"(?P<secret>-----BEGIN [A-Z ]{0,20}PRIVATE KEY(?: BLOCK)?-----"
    r"(?:(?:\s|\\[rn]){0,200}+(?:[A-Za-z0-9+/=]{16,}+|(?:Proc-Type|DEK-Info): [\w,-]++))*+"
    r"(?:(?:[\sA-Za-z0-9+/=]|\\[rn]){0,200}+-----END [A-Z ]{0,20}PRIVATE KEY(?: BLOCK)?-----)?)",
    rf"(?<![\w-])(?P<secret>{'|'.join(_TOKEN_SHAPES)})",
    r"://[^\s/:@\"']{0,200}+:(?P<secret>(?![${])[^\s/\"']{1,200})@",
    r"(?i)authorization[\"']?\]?\s{0,3}[:=,]\s{0,3}[\"']?(?:bearer|basic|token) (?P<secret>[\w.~+/=-]{8,})",
    r"\bBearer (?P<secret>(?=[\w.~+/=-]{0,40}\d)[\w.~+/=-]{16,})",
    # A quoted literal given to a name such as `password`, but not a template that stands for one.
    rf"(?i){_SECRET_WORD}[\"']?\]?[ \t]{{0,8}}[:=][ \t]{{0,8}}(?P<quote>[\"'])"
    r"(?P<secret>(?![$<{%\[])[^\s\"']{6,500}+)(?P=quote)",
    # Without quotes it could be a variable's name, so it must hold a digit and be no call or lookup.
    rf"(?i){_SECRET_WORD}(?:=|: )(?P<secret>(?=[\w+/=~!@#*-]{{0,60}}\d)[\w+/=~!@#*-]{{8,500}}+)(?![(\[]|\.\w)",
)


def redact_patterns(text: str) -> str:
    for pattern in _PATTERNS:
        text = re.sub(pattern, _without_secret, text)
    return text


def _without_secret(match: re.Match[str]) -> str:
    start, end = match.span("secret")
    return match.string[match.start() : start] + _MARK + match.string[end : match.end()]
