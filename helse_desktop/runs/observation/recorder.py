"""Fetches what the supervisor has seen while a run goes on, and makes it the result's `observed`."""

from __future__ import annotations

import asyncio
import contextlib
import posixpath
import re
import shlex
from collections.abc import AsyncIterator, Callable, Container, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from helse_desktop.access.credentials.redaction import Redactor
from helse_desktop.base.errors import HelseError
from helse_desktop.base.text import printable, some_paths
from helse_desktop.boxes.base import Box
from helse_desktop.boxes.sightings import Act, Sighting
from helse_desktop.model.events import Activity, Emit, Notice
from helse_desktop.model.findings import Severity
from helse_desktop.model.observed import Contact, Observed, Program, Surprise
from helse_desktop.runs.launch import JOINING, Placement
from helse_desktop.runs.observation.places import Places, Sought
from helse_desktop.runs.plan import Plan
from helse_desktop.runs.working_files import WorkingFiles

if TYPE_CHECKING:
    from helse_desktop.runs.observation.misses import Missed

_SHORTEST_WAIT_S, _LONGEST_WAIT_S = 0.2, 2
_PATIENCE_S = 10
_MOST_ROWS = 100_000  # More than a supervisor sends.
_MOST_CHARACTERS = 16_000_000
_MOST_DANGERS, _MOST_DANGER_NOTICES = 50, 3
_MOST_NAMED = 20
_BYTECODE = r"(.*/|)__pycache__/([^/.]+)\.[^/]+\.pyc"
_CANNOT = "What the run opens and starts is not recorded in this sandbox: {}."
_SWITCHED_OFF = "This run was not observed, because that was switched off."
_NOT_ISOLATED = "A run with no isolation is not observed. Choose another level to see what the code opens and starts."


class Recorder:
    """`follow` the command, then `finish`. `observed` is whole at any time."""

    def __init__(self, plan: Plan, emit: Emit, secrets: Callable[[], Mapping[str, str]]) -> None:
        reason = "" if plan.policy.is_observed else _NOT_ISOLATED if plan.policy.observe else _SWITCHED_OFF
        self.observed = Observed(reason=reason)
        self.left: dict[str, str] = {}  # the files that would go with the box, each with its name
        self.interrupted: dict[str, None] = {}  # the programs that may have had a wrong answer from a held call
        self.missed: list[Missed] = []
        self._plan, self._emit, self._secrets = plan, emit, secrets
        self._redact = Redactor(secrets).text
        self._box: Box | None = None
        self._places: Places | None = None
        self._own_script = ""
        self._masked: set[str] = set()
        self._programs: list[Program] = []
        self._sought: dict[tuple[str, bool], Sought] = {}
        self._climbed_to: set[str] = set()
        self._left_behind: list[str] = []
        self._read_back: set[str] = set()
        self._told: set[object] = set()
        self._dangers = 0
        self._put_off: list[Notice] = []
        self._rows = self._characters = 0

    @property
    def absent(self) -> list[Sought]:
        """All that it looked for in vain, whether or not the person has it."""
        return list(self._sought.values())

    def attach(self, box: Box, placement: Placement, files: WorkingFiles) -> None:
        if self._plan.policy.is_observed:
            self._box, self._places = box, Places(self._plan, box.paths)
            self._masked = {path for path, _ in files.masked}
            self._own_script = "" if self._plan.script.path else placement.in_project or ""
        else:
            self._emit(Activity(self.observed))

    @contextlib.asynccontextmanager
    async def follow(self) -> AsyncIterator[None]:
        if self._box is None:
            yield
            return
        ended = asyncio.Event()
        fetching = asyncio.create_task(self._keep_fetching(ended))
        try:
            yield
            ended.set()
            await asyncio.wait([fetching], timeout=_PATIENCE_S / 5)  # What it is being told must not be dropped.
        finally:
            self.observed = replace(self.observed, truncated=self.observed.truncated or not fetching.done())
            fetching.cancel()

    async def finish(self, environ: Mapping[str, str], *, box_answers: bool) -> None:
        if self._box is None or self._places is None:
            return
        is_whole = False
        with contextlib.suppress(HelseError, TimeoutError):
            if box_answers:
                await asyncio.wait_for(self._fetch(last=True), _PATIENCE_S)
                is_whole = True
        for notice in self._put_off:
            self._emit(notice)
        if not self.observed.available:
            return
        news = Observed(True, truncated=not is_whole)
        if (
            self._sought
            or len(self._programs) > 1
            or self.observed.read
            or self.observed.connections
            or self._left_behind
        ):
            news = await asyncio.to_thread(self._conclude, news, self._places, environ)
        self._add(news)

    async def _keep_fetching(self, ended: asyncio.Event) -> None:
        wait_s = _SHORTEST_WAIT_S
        with contextlib.suppress(HelseError):
            while self._box:
                with contextlib.suppress(TimeoutError):
                    await asyncio.wait_for(ended.wait(), wait_s)
                    return
                before = self._rows
                await self._fetch(last=False)
                wait_s = _SHORTEST_WAIT_S if self._rows > before else min(wait_s * 1.5, _LONGEST_WAIT_S)

    async def _fetch(self, *, last: bool) -> None:
        while self._box:
            seen = await self._box.sightings(last=last)
            if seen.untrusted_obstacle:
                why = _CANNOT.format(printable(seen.untrusted_obstacle))
                self._box = None
                self._add(Observed(reason=why))
                self._emit(Notice(why))
                return
            self._rows += len(seen.rows)
            self._characters += sum(len(word) for row in seen.rows for word in (row[2], *row.untrusted_argv))
            if self._rows > _MOST_ROWS or self._characters > _MOST_CHARACTERS:
                self.observed = replace(self.observed, truncated=True)
                return
            if seen.rows or seen.is_truncated != self.observed.truncated:
                self._add(replace(self._take(seen.rows), truncated=seen.is_truncated))
            if not (seen.has_more and seen.rows):
                return
            last = False

    def _add(self, news: Observed) -> None:
        before, self.observed = self.observed, self.observed.plus(news)
        if self.observed != before:
            self._emit(Activity(news))

    def _take(self, rows: Sequence[Sighting]) -> Observed:
        assert self._places
        first, read, contacts, dangers = len(self._programs), [], [], []
        for row in rows:
            path = row.untrusted_subject
            by = self._programs[row.process - 1] if 0 < row.process <= len(self._programs) else Program(0, 0, "", "")
            if row.act is Act.RUN:
                self._programs.append(self._program(row, by.number))
            elif row.act is Act.HOST:
                host, _, port = path.rpartition(":")
                if re.fullmatch(r"[0-9]{1,5}", port):
                    contacts.append(Contact(self._redact(host), int(port), by.name, by.number))
            elif row.act is Act.INTERRUPTED:
                self.interrupted[by.name] = None
            elif row.act is Act.COMMAND:
                self._sought[path, True] = Sought(row.act, path, path, "", by)
            elif not path.startswith("/") or path.startswith("//") or "/../" in path:
                continue
            elif row.act is Act.READ and self._places.is_granted(path):
                read += self._read(row, by)
            else:
                dangers += self._danger(row, by)
                self._note(row, by)
        return Observed(True, "", tuple(dangers), tuple(read), tuple(self._programs[first:]), tuple(contacts))

    def _program(self, row: Sighting, parent: int) -> Program:
        assert self._box and self._places
        words = [self._redact(word) for word in row.untrusted_argv]
        if row.is_marked and words:  # The cut may have left the start of a secret, which a stream holds back.
            start = Redactor(self._secrets).feed(row.untrusted_argv[-1].encode(errors="replace"))
            words[-1] = start.decode(errors="replace") + "…"
        path = row.untrusted_subject
        if parent:
            from helse_desktop.runs.observation.passwords import without_passwords

            command = without_passwords(words)
        else:
            words = _as_typed(words, self._box.paths.support)
            path, command = words[0] if words else path, shlex.join(words)
        name = self._places.name_of(path) if self._places.is_in_project(path) else path
        return Program(len(self._programs) + 1, parent, self._redact(name), command)

    def _read(self, row: Sighting, program: Program) -> list[str]:
        assert self._places
        name = self._places.name_of(row.untrusted_subject)
        if name in self._masked:
            self._note(row._replace(act=Act.OPEN), program)  # In the project itself, an empty file stands in for it.
            return []
        if name.endswith(".pyc") and (source := re.fullmatch(_BYTECODE, name)):
            name = f"{source[1]}{source[2]}.py"
        return [self._redact(name)] if name != self._own_script and self._is_new(name) else []

    def _danger(self, row: Sighting, program: Program) -> list[Surprise]:
        assert self._places
        name = self._places.name_of(row.untrusted_subject)
        if self._places.is_in_project(row.untrusted_subject) or self._dangers >= _MOST_DANGERS:
            return []
        from helse_desktop.runs.observation.surprises import danger_of, is_foreseen

        danger = danger_of(row.act, self._redact(name), program)
        if danger is None or not self._is_new((program.name, name)):
            return []
        self._dangers += 1
        if self._dangers <= _MOST_DANGER_NOTICES and not is_foreseen(self._plan, name):
            notice = Notice(f"Danger: {danger.text} The audit did not foresee this.", warning=True)
            if self._plan.preset:  # A coding agent's screen is not to be written over.
                self._put_off.append(notice)
            else:
                self._emit(notice)
        return [danger]

    def _note(self, row: Sighting, program: Program) -> None:
        assert self._places
        path, places = row.untrusted_subject, self._places
        if row.act in (Act.OPEN, Act.LOOK, Act.REFUSED):
            climbed = places.from_project(path) if row.is_marked else ""
            self._sought[path, False] = Sought(row.act, places.name_of(path), path, climbed, program)
        elif row.act is Act.WRITE and row.is_marked:
            self._climbed_to.add(path)
        elif row.act is Act.READ:
            self._read_back.add(path)
        elif row.act is Act.MADE:
            self._sought.pop((path, False), None)
        elif row.act is Act.LEFT and places.is_work(path):
            self._left_behind.append(path)

    def _is_result(self, path: str, places: Places, copied: Container[str]) -> bool:
        """For a file in /tmp, where most are scratch. One with the name of a file that was read is a copy."""
        from helse_desktop.files.outputs.media import Kind, kind_of, media_type_of

        folder, name = posixpath.split(path)
        if path in self._climbed_to or name in copied:
            return path in self._climbed_to
        is_for_viewing = kind_of(media_type := media_type_of(name)) is not Kind.OTHER
        if posixpath.basename(folder) != "tmp":
            return is_for_viewing and (folder in places.code or path in places.code)
        is_document = name.endswith(".txt") or media_type not in ("text/plain", "application/octet-stream")
        return is_for_viewing or (is_document and path not in self._read_back)

    def _conclude(self, news: Observed, places: Places, environ: Mapping[str, str]) -> Observed:
        from helse_desktop.runs.observation.misses import Misses
        from helse_desktop.runs.observation.surprises import beside_the_audit

        found = Misses(self._plan, places, environ).among(self.absent) if self._sought else []
        self.missed = [each._replace(miss=replace(each.miss, path=self._redact(each.miss.path))) for each in found]
        missed = tuple(each.miss for each in self.missed)
        surprises = [
            Surprise(Severity.WARNING if each.is_telling else Severity.INFO, each.in_words)
            for each in self.missed[:_MOST_NAMED]
        ]
        copied = set(map(posixpath.basename, self.observed.read))
        left = (
            path for path in self._left_behind if not places.is_temporary(path) or self._is_result(path, places, copied)
        )
        self.left = {path: self._redact(places.name_of(path)) for path in left}
        news = replace(news, lost=tuple(self.left.values()))
        if news.lost and not self._plan.request.keeps_box:
            text = f"It wrote {some_paths(news.lost)} outside the project, where files are lost when the run ends."
            surprises.append(Surprise(Severity.WARNING, text))
        return replace(news, missed=missed, surprises=(*surprises, *beside_the_audit(self._plan, self.observed)))

    def _is_new(self, thing: object) -> bool:
        is_new = thing not in self._told
        self._told.add(thing)
        return is_new


def _as_typed(argv: list[str], support: str) -> list[str]:
    """The command that Helse started, without Helse's own parts."""
    argv = argv[len(JOINING) + 1 :] if tuple(argv[1 : len(JOINING) + 1]) == JOINING else argv
    if (launcher := f"{support}/hooks/helse_cell.py") in argv:
        argv = [argv[0], *argv[argv.index(launcher) + 2 :]]
    argv = argv[:3] if argv[1:2] == ["-c"] and argv[3:] == ["bash"] else argv
    return [
        word.removeprefix(f"{support}/script/") if place else posixpath.basename(word)
        for place, word in enumerate(argv)
    ]
