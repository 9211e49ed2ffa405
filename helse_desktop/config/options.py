"""Every setting by name: the run options, which `Policy` declares, and those that are no part of a policy."""

from __future__ import annotations

from collections.abc import Mapping
from functools import partial

from helse_desktop.base.errors import InputError
from helse_desktop.base.text import printable
from helse_desktop.model.languages import Language
from helse_desktop.model.option import QUOTED_LENGTH, Option, Section, never
from helse_desktop.model.option_kinds import Choice, Name, Number, Value, seconds, units
from helse_desktop.model.policy import FIELDS, IMAGE_NAME, Level, Mode, Policy

_LANGUAGE = Choice(
    {"auto": "Detect", **{language.value: language.label for language in Language}},
    {alias: language.value for language in Language for alias in language.traits.aliases},
)
_MODE = Choice({Mode.STANDARD.value: "Always", Mode.AUTO.value: "When there is a risk"})
_THEME = Choice({"system": "Follow the system", "light": "Light", "dark": "Dark"}, {"auto": "system"})
_NETWORK = Name(r"[A-Za-z0-9][A-Za-z0-9_.-]*", "the name of a Docker network, such as host")
_KEY = Name(r"[!-~]+", "the key as E2B shows it, with no spaces")
_GIVEN_FIELDS = {field: option for field, option in FIELDS.items() if option.name}
_personal = partial(Option, from_project=False)

# fmt: off
RUN_OPTIONS = {option.name: option for option in (
    # The language belongs to the script, and an approval covers it there.
    Option("language", "Language", _LANGUAGE, "The script's language. By default, Helse detects it.",
           default="auto", section=Section.CHECKS, loosens=never),
    *_GIVEN_FIELDS.values(),
)}
OPTIONS = RUN_OPTIONS | {option.name: option for option in (
    Option("e2b_api_key", "E2B key", _KEY, variables=("E2B_API_KEY", "E2_API_KEY"), secret=True, section=None),
    _personal("mode", "Ask before a run", _MODE, "When the command line asks you first.",
              default=Mode.STANDARD.value, section=Section.CHECKS),
    _personal("build_network", "Network for builds", _NETWORK, "The Docker network that builds use, such as host.",
              empty="The engine's own", section=Section.BUILDING),
    _personal("registry_image", "Registry image", IMAGE_NAME,
              "Helse pulls this image instead of building helse-sandbox.", section=Section.BUILDING),
    _personal("idle_timeout", "Idle limit", seconds(0.001), default=900, section=None),
    _personal("history_runs", "Runs to keep", Number("runs", 0, 100_000_000),
              "How many runs history keeps in all. 0 means no limit.", default=10_000, section=Section.HISTORY),
    _personal("history_days", "Days to keep", Number("days", 0, 36_500, units(d_days=1)),
              "Older runs are deleted. 0 means no limit.", default=0, section=Section.HISTORY),
    _personal("theme", "Theme", _THEME, "The colours of the window.", default="system", section=Section.APPEARANCE),
)}
# fmt: on
BY_VARIABLE = {variable: option for option in OPTIONS.values() for variable in option.spellings}


def find_option(name: str) -> Option:
    """By its name or its variable, in any letter case, with dashes or underscores."""
    key = name.strip().lstrip("-").replace("-", "_")
    if option := OPTIONS.get(key.lower()) or BY_VARIABLE.get(key.upper()):
        return option
    guess = similar_name(key.lower(), OPTIONS) or similar_name(key.upper(), BY_VARIABLE)
    fix = f"Did you mean {guess}?" if guess else "`helse config` lists them."
    raise InputError(f'There is no setting "{printable(name[:QUOTED_LENGTH])}".', fix)


def similar_name(name: str, known: Mapping[str, Option]) -> str | None:
    import difflib

    return next(iter(difflib.get_close_matches(name[:QUOTED_LENGTH], known, n=1, cutoff=0.75)), None)


def parse_option(name: str, raw: object) -> Value:
    return find_option(name).parse(raw)


def policy_of(values: Mapping[str, Value]) -> Policy:
    """`values` holds every option, already parsed."""
    fields, name = {field: values[option.name] for field, option in _GIVEN_FIELDS.items()}, str(values["level"])
    level = Level.named(name)
    return Policy.from_json(fields | {"level": level, "jail_tool": name if name in level.traits.variants else None})


def options_of(policy: Policy) -> dict[str, object]:
    """The options that give this policy again, whatever the settings are by then."""
    options: dict[str, object] = {
        option.name: str(value or "") if isinstance(value, str | None) else value
        for option, value in policy.rows()
        if option.name
    }
    if policy.jail_tool in policy.level.traits.variants:
        options["level"] = policy.jail_tool
    return options
