"""Reading a token and its lifetime out of what a command printed or a token server answered."""

from __future__ import annotations

import base64
import contextlib
import json
import time
from collections.abc import Mapping
from datetime import datetime
from typing import Any

from helse_desktop.access.credentials.checks import MAX_VALUE_BYTES
from helse_desktop.access.credentials.secret import Token
from helse_desktop.base.errors import UnavailableError
from helse_desktop.base.text import format_size, printable

_TOKEN_FIELDS = ("access_token", "accessToken", "token")
_EXPIRY_FIELDS = ("expires_at", "expires_on", "expiresOn", "token_expiry", "exp")
# A token that seems to have expired already, as when clocks disagree, is still not minted for every request.
_MIN_LIFETIME_S = 1.0


def parse_token(answer: str, default_lifetime_s: float, *, json_only: bool = False) -> Token:
    """`answer` is the token alone, or a JSON object with it. No error shows any of it."""
    answer = answer.strip()
    if len(answer) > MAX_VALUE_BYTES:
        raise UnavailableError(f"The answer is longer than {format_size(MAX_VALUE_BYTES)}.")
    fields = json_object(answer)
    value: object = answer
    if fields or json_only or answer.startswith("{"):
        value = next((fields[name] for name in _TOKEN_FIELDS if name in fields), None)
        if not isinstance(value, str):
            raise UnavailableError("The answer is not a JSON object with an access_token.")
    token = str(value).strip()
    if not token:
        raise UnavailableError("The answer is empty.")
    if not token.isprintable():
        raise UnavailableError("The answer is more than one line of text.", "It should hold only the token.")
    stated = (lifetime for source in (fields, _claims(token)) if (lifetime := _lifetime_s(source)) is not None)
    return Token(token, max(_MIN_LIFETIME_S, next(stated, default_lifetime_s)))


def json_object(text: str | bytes) -> dict[str, Any]:
    """Empty for anything else."""
    try:
        parsed = json.loads(text)
    except (ValueError, RecursionError):
        return {}
    return parsed if isinstance(parsed, dict) else {}


def quotable(untrusted_reason: str) -> str:
    """Another program's reason for failing, made fit to end one of our sentences."""
    from helse_desktop.access.credentials.patterns import redact_patterns

    return printable(redact_patterns(" ".join(untrusted_reason.split()))[-300:]).removesuffix(".")


def _lifetime_s(fields: Mapping[str, Any]) -> float | None:
    unusable = (KeyError, TypeError, ValueError, OverflowError)
    with contextlib.suppress(*unusable):
        return float(fields["expires_in"])
    for name in _EXPIRY_FIELDS:
        with contextlib.suppress(*unusable):
            return float(fields[name]) - time.time()
        with contextlib.suppress(*unusable):
            return datetime.fromisoformat(fields[name]).timestamp() - time.time()
    return None


def _claims(token: str) -> dict[str, Any]:
    """A JSON web token carries its own expiry."""
    try:
        _, payload, _ = token.split(".")
        return json_object(base64.urlsafe_b64decode(payload + "=="))
    except ValueError:
        return {}
