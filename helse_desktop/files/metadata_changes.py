"""Telling what a run did on purpose to dates, attributes and hard links from what writing a file does by the way."""

from __future__ import annotations

import time
from collections import Counter
from collections.abc import Mapping, Set
from dataclasses import replace

from helse_desktop.files.change_set import Entry, FileChange, MetadataChange, is_file, is_folder
from helse_desktop.files.kept_copy import KeptCopy
from helse_desktop.files.metadata import merge_attributes, users_own
from helse_desktop.files.origins import Origins

_CLOCK_SLACK_NS = 1_000_000_000

Pairs = dict[str, tuple[Entry | None, Entry | None]]


class Comparison:
    def __init__(
        self,
        kept: KeptCopy,
        live: bool,
        after: Mapping[str, Entry],
        gone: Set[str],
        touched: Set[str],
        written: Set[int],
    ) -> None:
        """`after` has every path that the run disturbed, and `touched` those that look as `touch` leaves them.

        `written` are the dates at which earlier steps wrote files.
        """
        self._written = written
        self._kept, self._live, self._after, self._touched = kept, live, after, touched
        self._before = {path: entry for path in (*after, *gone) if (entry := self._as_shown(path))}
        self._origins = Origins(self._before, after)
        self._names = Counter(map(self._origins.file_after, after))
        self._first_names = {self._origins.file_after(path): path for path in sorted(after, reverse=True)}
        self._latest_ns = time.time_ns() + _CLOCK_SLACK_NS
        self._traced: dict[str, str] = {}
        # A run can copy the date of a file that the person edited while an agent's copy was in use.
        staged = kept.source.values() if after else ()
        self._recent_dates = {signature[2] for signature in staged if signature[2] > kept.ready_ns}

    def pairs(self, hard_links: Set[str]) -> Pairs:
        """Both sides of each path that changed. `hard_links` are all the names of the files that now have several."""
        untouched = {e.metadata.identity: p for p in hard_links - self._after.keys() if (e := self._as_shown(p))}
        self._traced = self._origins.trace(untouched)
        moved = {self._file_shown(origin) for path, origin in self._traced.items() if not self._is_own_file(path)}
        pairs: Pairs = {path: (self._kept.entry(path), None) for path in self._before.keys() - self._after.keys()}
        for path, after in self._after.items():
            made_way = self._file_shown(path) in moved and not self._is_own_file(path)
            if self._before.get(path) != after or made_way or self._differs_in_metadata(path, after):
                pairs[path] = self.pair(path)
        # A new date reaches every name of a file, so none of them can be passed over as unchanged.
        redated = {
            self._origins.file_after(p) for p, (_, after) in pairs.items() if after and after.metadata.is_written
        }
        return pairs | {
            p: self.pair(p) for p in self._after.keys() - pairs.keys() if self._origins.file_after(p) in redated
        }

    def pair(self, path: str) -> tuple[Entry | None, Entry | None]:
        return self._kept.entry(path), self._as_stored(path, self._after[path]) if path in self._after else None

    def described(self, change: FileChange) -> FileChange:
        if change.after is None:
            return change
        path, after = change.path, self._after[change.path]
        origin = self._traced.get(path, "")
        before = self._as_shown(origin or change.source)
        is_written, date_ns = self._is_written(path, after), after.metadata.mtime_ns
        is_redated = not is_written and (before is None or before.metadata.mtime_ns != date_ns)
        altered = set(after.metadata.attributes) ^ set(before.metadata.attributes if before else ())
        other_name = origin or self._first_names[self._origins.file_after(path)]
        is_linked = is_file(after) and other_name not in (path, change.source) and not self._is_own_file(path)
        is_linked &= change.before == after or other_name in self._after or other_name not in self._before
        what = MetadataChange(
            date_ns if is_redated else None,
            is_written and path in self._touched and before == after,
            tuple(sorted({name for name, _ in altered})),
            other_name if is_linked else "",
        )
        return replace(change, metadata=what)

    def _as_shown(self, path: str) -> Entry | None:
        """What the run found at `path`."""
        entry = self._kept.entry(path, in_copy=not self._live)
        attributes = entry.metadata.attributes if entry else ()
        return entry.having(attributes=users_own(attributes)) if entry and attributes else entry

    def _file_shown(self, path: str) -> str:
        entry = self._before.get(path) or self._as_shown(path)
        return (entry and entry.metadata.identity) or path

    def _is_own_file(self, path: str) -> bool:
        """Whether the file at `path` is the one that stood there before."""
        return path in self._traced and self._file_shown(self._traced[path]) == self._file_shown(path)

    def _is_written(self, path: str, after: Entry) -> bool:
        date_ns, origin = after.metadata.mtime_ns or 0, self._as_shown(self._traced.get(path, ""))
        is_kept = (origin is not None and origin.metadata.mtime_ns == date_ns) or date_ns in self._recent_dates
        return (self._kept.ready_ns <= date_ns <= self._latest_ns or date_ns in self._written) and not is_kept

    def _differs_in_metadata(self, path: str, after: Entry) -> bool:
        """For a path that holds what it held."""
        was, now, is_written = self._before[path].metadata, after.metadata, self._is_written(path, after)
        if was.mtime_ns is None:
            return False
        if is_file(after) and not self._is_own_file(path):
            if path in self._traced or self._names[self._origins.file_after(path)] > 1 or not is_written:
                return True
        elif not is_written and now.mtime_ns != was.mtime_ns:
            return True
        # Writing the same bytes again is no change, even by way of a new file, which has no attributes.
        if is_written and now.identity != was.identity:
            return not set(now.attributes) <= set(was.attributes)
        return now.attributes != was.attributes or (is_written and path in self._touched)

    def _as_stored(self, path: str, after: Entry) -> Entry:
        """In the project's terms, since the copy's disk may have coarser dates, or no room for attributes."""
        origin, (mtime_ns, attributes, *_) = self._traced.get(path, ""), after.metadata
        shown, real = self._as_shown(origin or path), self._kept.entry(origin or path)
        if shown and real and is_folder(shown) == is_folder(after):
            attributes = merge_attributes(shown.metadata.attributes, attributes, users_own(real.metadata.attributes))
            mtime_ns = real.metadata.mtime_ns if mtime_ns == shown.metadata.mtime_ns else mtime_ns
        return after.having(
            mtime_ns=mtime_ns, attributes=attributes, origin=origin, is_written=self._is_written(path, after)
        )
