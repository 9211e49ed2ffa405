"""Lays the sources over each other: option, environment, the project's `.env`, the user's file, default."""

from __future__ import annotations

import contextlib
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from helse_desktop.base.errors import ConflictError, InputError
from helse_desktop.base.home import Home
from helse_desktop.config import sources
from helse_desktop.config.settings import HIDDEN, Retention, Setting, Settings, defaults
from helse_desktop.config.sources import Layer, RawSetting
from helse_desktop.config.user_file import UserFile
from helse_desktop.model.option import Option
from helse_desktop.model.option_kinds import Value, format_value
from helse_desktop.store.consents import Consents
from helse_desktop.store.database import Database

_CONSENT_KIND = "env"


class Configuration:
    """Reads the files afresh each time, so an edit takes effect with the next run."""

    def __init__(self, home: Home, environ: Mapping[str, str], database: Database) -> None:
        self.user_file = UserFile(home)
        self._environ = environ
        self._database = database
        self._consents = Consents(database)

    def resolve(self, project: Path | None, options: Mapping[str, object], *, trust_project: bool = False) -> Settings:
        """Raises InputError when a value that would be in force is nonsense. `trust_project` is remembered."""
        settings = self.inspect(project, options, trust_project=trust_project)
        for problem in settings.problems.values():
            raise problem
        return replace(settings, notices=(*self._database.take_notices(), *settings.notices))

    def inspect(self, project: Path | None, options: Mapping[str, object], *, trust_project: bool = False) -> Settings:
        """As `resolve`, but a nonsense value is left at its default and reported in `problems`."""
        given = {**sources.from_environment(self._environ).entries, **sources.from_options(options).entries}
        user = self.user_file.read()
        own = sources.from_project(project) if project else Layer()
        loosening = _loosening_lines(own, user, given)

        accepted = False
        if project and loosening:
            if trust_project:
                self._consents.grant(project, _CONSENT_KIND, own.digest)
            accepted = self._consents.has(project, _CONSENT_KIND, own.digest)
        from_project = {name: entry for name, entry in own.entries.items() if accepted or name not in loosening}
        values, problems = _parse({**user.entries, **from_project, **given})

        # Consent covers the whole file, so a line that an option overrides this time is shown with the others.
        lines = tuple(loosening.values())
        untrusted = lines if not accepted and not loosening.keys() <= given.keys() else ()
        notices = [*user.notices, *own.notices]
        if untrusted:
            notices.append(
                f"The project's .env loosens your settings, so this is ignored until you trust it: {'; '.join(lines)}."
            )
        key = values["e2b_api_key"]
        if key.value:
            values["e2b_api_key"] = replace(key, value=HIDDEN)
        return Settings(
            values=values,
            untrusted=untrusted,
            trusted=lines if accepted else (),
            project_digest=own.digest,
            notices=tuple(notices),
            problems=problems,
            e2b_api_key=str(key.value) if key.value else None,
            key_project=str(project) if key.source is sources.SettingSource.PROJECT else None,
        )

    def own(self) -> Settings:
        """The person's file over the defaults, and nothing else."""
        entries = {name: entry for name, entry in self.user_file.read().entries.items() if not entry.option.secret}
        values, problems = _parse(entries)
        return Settings(values, problems=problems)

    def retention(self) -> Retention:
        """Raises InputError for a nonsense limit, where falling back on the default could delete runs."""
        settings = self.inspect(None, {})
        for name in settings.problems.keys() & {"history_runs", "history_days"}:
            raise settings.problems[name]
        return settings.retention

    def project_lines(self, project: Path) -> tuple[tuple[str, ...], str]:
        """Everything that consent to the project's `.env` would let in, and the digest to give it by."""
        own = sources.from_project(project)
        return tuple(_loosening_lines(own, self.user_file.read(), {}).values()), own.digest

    def trust(self, project: Path, digest: str | None = None) -> None:
        """Accept the project's `.env` as it is now. With `digest`, only if it is still what the person was shown."""
        current = sources.from_project(project).digest
        if digest is not None and digest != current:
            raise ConflictError("The project's .env changed after it was shown to you.", "Look at it again.")
        if current:
            self._consents.grant(project, _CONSENT_KIND, current)

    def distrust(self, project: Path) -> bool:
        """Withdraw consent to all of the project's files. Returns whether there was any."""
        return self._consents.revoke(project)


def _loosening_lines(own: Layer, user: Layer, given: Mapping[str, RawSetting]) -> dict[str, str]:
    """By option name, in words."""
    if not own.entries:
        return {}
    # What is given overrides the project anyway, but a runtime that is given bears on the project's level.
    runtime = {name: entry for name, entry in given.items() if name == "runtime" and name not in own.entries}
    otherwise = {name: setting.value for name, setting in _parse({**user.entries, **runtime})[0].items()}
    lines = {}
    for name, entry in own.entries.items():
        with contextlib.suppress(InputError):  # reported later, if the line would be in force
            value, base = entry.parse(), otherwise[name]
            if value != base and entry.option.loosens(value, base, otherwise):
                lines[name] = _describe(entry.option, value, base)
    return lines


def _describe(option: Option, value: Value, base: Value) -> str:
    """A loosening line, for the person who is to decide about it."""
    if option.secret:
        return f"{option.variable} (the project's own key, so runs at the E2B level would go to its account)"
    otherwise = format_value(base) or option.empty.lower()
    return f"{option.variable}={format_value(value)} ({option.label.lower()}; otherwise {otherwise})"


def _parse(entries: Mapping[str, RawSetting]) -> tuple[dict[str, Setting], dict[str, InputError]]:
    values = defaults()
    problems = {}
    for name, entry in entries.items():
        try:
            values[name] = Setting(entry.parse(), entry.source, entry.where.rstrip(","))
        except InputError as error:
            problems[name] = error
    return values, problems
