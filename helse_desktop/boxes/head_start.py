"""Starts a box while `helse run` is still loading, in the hope that the run wants what the last one here did.

The box holds only Helse's own Python, waiting on stdin. A run takes it only if the one that it would have made is the
same in every way, and otherwise makes its own. Each level's `head_start` has the box, and the recipe that describes it.
"""

from __future__ import annotations

import contextlib
import hashlib
import json
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from helse_desktop.base.errors import HelseError
from helse_desktop.base.home import Home

Recipe = dict[str, Any]
SCRATCH = "\0"  # In a recipe, it stands for the folder of a box's own small files, which has another name each time.


class Guess:
    """A box that is being started from `recipe`."""

    recipe: Recipe
    is_taken = False

    def close(self) -> None:
        """Blocks. It may be called when the box has been taken, but only once that has ended."""


class HeadStart:
    """A process has one, since it begins before anything else is built. Without `begin`, it does nothing."""

    def __init__(self) -> None:
        self.guess: Guess | None = None
        self._note: Path | None = None
        self._place = ""
        self._run_id = ""
        self._is_claimed = False

    def begin(self, environ: Mapping[str, str]) -> None:
        """On the main thread. Whatever goes wrong here, the run will meet too."""
        with contextlib.suppress(OSError, HelseError, RuntimeError, ValueError, LookupError, TypeError, AttributeError):
            home = Home.locate(environ)
            self._place = repr([os.getcwd(), *(environ.get(name) for name in ("DOCKER_HOST", "DOCKER_CONTEXT"))])
            # Folders share a few names, so that notes never pile up.
            self._note = home.cache / "head-starts" / hashlib.sha256(self._place.encode()).hexdigest()[:2]
            self._run_id = os.urandom(6).hex()
            place, recipe = json.loads(self._note.read_bytes())
            self._note.unlink()  # Only another run that could have had a head start brings it back.
            if place == self._place and "engine" in recipe:
                from helse_desktop.boxes.engine.head_start import ContainerGuess

                self.guess = ContainerGuess(home, recipe, self._run_id)
            elif place == self._place:
                from helse_desktop.boxes.jail.head_start import JailGuess

                self.guess = JailGuess(home, recipe)

    def claim_run_id(self) -> str:
        """For the process's first run, since a container cannot be labelled later."""
        is_claimed, self._is_claimed = self._is_claimed, True
        return "" if is_claimed else self._run_id

    def is_for(self, run_id: str) -> bool:
        return self._note is not None and run_id == self._run_id

    def matching(self, recipe: Recipe) -> Guess | None:
        """Blocks. The guess, if it is just what the run wants. Either way, the next run here starts this one."""
        assert self._note
        note, self._note = self._note, None
        note.parent.mkdir(mode=0o700, exist_ok=True)
        (draft := note.with_suffix(f".{self._run_id}")).write_text(json.dumps([self._place, recipe]), "ascii")
        draft.replace(note)
        return self.guess if self.guess and self.guess.recipe == recipe else None

    def drop_unless_taken(self, run_id: str) -> None:
        """Blocks. For when that run has its box."""
        if run_id == self._run_id and self.guess and not self.guess.is_taken:
            self.end()

    def end(self) -> None:
        guess, self.guess = self.guess, None
        if guess:
            guess.close()


HEAD_START = HeadStart()
