"""Cargo's own settings for a jail. It files downloads under their registry's address, so it must know its mirrors."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from typing import Any

# Only what is known to be harmless is kept. That leaves out tokens, credential providers, proxies and `[env]`.
_KEPT = re.compile(
    r"source/[^/]+/(registry|replace-with|directory|local-registry)|registries/[^/]+/(index|protocol)|registry/default"
    r"|build/(jobs|target|rustflags|incremental)|target/[^/]+/(linker|rustflags)|net/offline|(alias|profile)/.+"
)
# A URL with a user, a query, or a part of its path that looks like a token.
_MAY_HOLD_TOKEN = re.compile(r"://[^\"]*([@?]|/(?=[\w-]*[\dA-Z])[\w-]{16,}[/\"])")


def without_credentials(config: bytes) -> bytes:
    """Nothing for a file that is not TOML."""
    if not config:
        return b""
    import tomllib

    try:
        settings = list(_flattened(tomllib.loads(config.decode("utf-8-sig")), ()))
    except (ValueError, RecursionError):
        return b""
    lines = (
        f"{'.'.join(map(_written, keys))} = {_written(value)}\n"
        for keys, value in settings
        if _KEPT.fullmatch("/".join(keys)) and _is_plain(value)
    )
    return "".join(line for line in lines if not _MAY_HOLD_TOKEN.search(line)).encode()


def _flattened(table: dict[str, Any], above: tuple[str, ...]) -> Iterator[tuple[tuple[str, ...], object]]:
    for key, value in table.items():
        if isinstance(value, dict):
            yield from _flattened(value, (*above, key))
        else:
            yield (*above, key), value


def _is_plain(value: object) -> bool:
    return all(isinstance(item, str) for item in value) if isinstance(value, list) else isinstance(value, str | int)


def _written(value: object) -> str:
    return json.dumps(value, ensure_ascii=False).replace("\x7f", "\\u007f")
