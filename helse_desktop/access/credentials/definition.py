"""What a secret is, apart from its value: where it may be sent, in which header, and where its value comes from."""

from __future__ import annotations

import base64
import re
from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from typing import Any

VALUE_MARK = "{value}"

_GIT_PATH = re.compile(r"/(?:info/refs|git-upload-pack|git-receive-pack)$|/info/lfs/")


@dataclass(frozen=True)
class OAuthClient:
    """For the client-credentials grant. The client's secret is the stored value."""

    token_url: str
    client_id: str
    scope: str = ""
    audience: str = ""


@dataclass(frozen=True)
class Secret:
    name: str
    hosts: tuple[str, ...] = ()  # HOST[:PORT] patterns; with none, it can only be given as an environment variable
    header: str = "Authorization"
    template: str = f"Bearer {VALUE_MARK}"
    methods: tuple[str, ...] = ()  # empty allows all
    path_prefixes: tuple[str, ...] = ()  # empty allows all
    git_user: str = ""  # when set, git's requests get Basic authentication as this user instead of the template
    command: str = ""  # prints the value
    oauth: OAuthClient | None = None
    lifetime_s: int = 0  # of a minted token that does not state its own; 0 is the default
    preset: str = ""

    @property
    def kind(self) -> str:
        return "command" if self.command else "oauth" if self.oauth else "stored"

    @property
    def needs_value(self) -> bool:
        return not self.command

    @property
    def header_line(self) -> str:
        return f"{self.header}: {self.template}"

    @property
    def origin(self) -> str:
        """Where the value comes from, in words."""
        if self.command:
            return f"Comes from the command: {self.command}"
        return f"Comes from OAuth at {self.oauth.token_url}" if self.oauth else "A stored value"

    @property
    def reach(self) -> str:
        """Where the value may go, in words."""
        if not self.hosts:
            return "It has no hosts, so a run that is given it gets a variable that the code can read"
        methods = f" with {', '.join(self.methods)}" if self.methods else ""
        paths = f" under {', '.join(self.path_prefixes)}" if self.path_prefixes else ""
        return f"Sent to {', '.join(self.hosts)}{methods}{paths}"

    def unminted(self) -> Secret:
        """The same secret with a value that is given, not minted."""
        return replace(self, command="", oauth=None, lifetime_s=0)

    def header_value(self, value: str, path: str = "") -> str:
        if self.git_user and _GIT_PATH.search(path.partition("?")[0]):
            return _basic(f"{self.git_user}:{value}")
        filled = self.template.replace(VALUE_MARK, value)
        scheme, _, credentials = filled.partition(" ")
        # Base64 has no colon, so credentials that hold one have yet to be encoded.
        return _basic(credentials) if scheme.lower() == "basic" and ":" in credentials else filled

    def to_json(self) -> dict[str, Any]:
        return {name: list(value) if isinstance(value, tuple) else value for name, value in asdict(self).items()}

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> Secret:
        """Raises TypeError or ValueError for anything that `to_json` would not have written."""
        values = dict(stored)
        oauth = values.pop("oauth", None)
        lifetime_s = values.pop("lifetime_s", 0)
        lists = {name: values.pop(name, []) for name in ("hosts", "methods", "path_prefixes")}
        if not all(isinstance(items, list) for items in lists.values()):
            raise TypeError("expected a list")
        texts = [*values.values(), *dict(oauth or {}).values(), *(item for items in lists.values() for item in items)]
        if not all(isinstance(text, str) for text in texts) or not isinstance(lifetime_s, int):
            raise TypeError("a field has the wrong type")
        values |= {name: tuple(items) for name, items in lists.items()}
        return cls(**values, oauth=OAuthClient(**oauth) if oauth else None, lifetime_s=lifetime_s)


def _basic(credentials: str) -> str:
    return "Basic " + base64.b64encode(credentials.encode()).decode()
