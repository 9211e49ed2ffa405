"""The search service that the user chose."""

from __future__ import annotations

from dataclasses import dataclass

LABELS = {"searxng": "SearXNG", "brave": "Brave Search"}
BRAVE_URL = "https://api.search.brave.com/res/v1/web/search"
BRAVE_HEADER = "X-Subscription-Token"
KEY_SECRET = "WEB_SEARCH_KEY"
NO_PROVIDER = (
    "No search provider is set up.",
    "Choose one in Settings, under Web search, or run `helse tool search searxng URL` or `helse tool search brave`.",
)


@dataclass(frozen=True)
class Provider:
    kind: str
    url: str  # where queries go
    secret: str = ""  # the one that holds its key

    @property
    def label(self) -> str:
        return LABELS[self.kind]
