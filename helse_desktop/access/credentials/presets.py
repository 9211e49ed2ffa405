"""Ready-made settings for common services. A preset's `name` is the variable that the service's own tools read."""

from __future__ import annotations

from dataclasses import dataclass, replace

from helse_desktop.access.credentials.definition import VALUE_MARK, Secret
from helse_desktop.base.errors import InputError
from helse_desktop.base.text import printable


@dataclass(frozen=True)
class Preset:
    label: str
    secret: Secret
    command: str = ""  # the usual way to mint its token: suggested, and never run unless the user chooses it


PRESETS = {
    "anthropic": Preset("Anthropic", Secret("ANTHROPIC_API_KEY", ("api.anthropic.com",), "x-api-key", VALUE_MARK)),
    "gemini": Preset(
        "Google Gemini",
        Secret("GEMINI_API_KEY", ("generativelanguage.googleapis.com",), "x-goog-api-key", VALUE_MARK),
    ),
    "github": Preset(
        "GitHub",
        Secret(
            "GITHUB_TOKEN",
            ("api.github.com", "github.com", "uploads.github.com", "raw.githubusercontent.com"),
            git_user="x-access-token",
        ),
        "gh auth token",
    ),
    "gitlab": Preset("GitLab", Secret("GITLAB_TOKEN", ("gitlab.com",), git_user="oauth2")),
    "huggingface": Preset(
        "Hugging Face", Secret("HF_TOKEN", ("huggingface.co", "router.huggingface.co"), git_user="hf_user")
    ),
    "openai": Preset("OpenAI", Secret("OPENAI_API_KEY", ("api.openai.com",))),
}


def from_preset(preset: str, name: str = "") -> Secret:
    key = "".join(filter(str.isalnum, preset.lower()))
    if key not in PRESETS:
        raise InputError(f'There is no preset "{printable(preset[:80])}".', f"Choose one of {', '.join(PRESETS)}.")
    secret = PRESETS[key].secret
    return replace(secret, name=name or secret.name, preset=key)
