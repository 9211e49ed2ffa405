"""A change that is told in two blocks: "In app.py, replace this", and then "with this"."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise

from helse_desktop.auditing.answers.blocks import Block, Role

_ASKS_FOR_A_CHANGE = re.compile(
    r"(?i)\b(?:change|replace|find|locate|swap|update|search for|instead of)\b[^\n]{0,120}$"
)
_SHOWS_THE_OLD = re.compile(r"(?i)\b(?:before|old|original|current)(?: code| version)?\W*$")
_BRINGS_THE_NEW = re.compile(
    r"(?i)[\W\d]*(?:(?:and |then )*(?:(?:replace|change|swap|update)(?: it| that| this| them)? )?(?:to|with|by|into)"
    r"|replace|use|after|new)(?: this| these| the following)?(?: code| lines?| version)?\W*"
)


def pairs_in(blocks: Sequence[Block]) -> Iterator[tuple[Block, Block]]:
    """The block with the old lines, and the one with the new lines as the patch that the two amount to."""
    taken = 0
    for old, new in pairwise(blocks):
        roles = {old.role, new.role}
        if old.number == taken or not (roles <= {Role.SCRIPT, Role.OTHER} and old.text.strip()):
            continue
        # Data is often shown before and after a script has worked on it.
        is_told = _ASKS_FOR_A_CHANGE.search(old.prose) or (roles == {Role.SCRIPT} and _SHOWS_THE_OLD.search(old.prose))
        if is_told and len(new.prose) < 80 and _BRINGS_THE_NEW.fullmatch(new.prose):
            taken = new.number
            text = f"<<<<<<< SEARCH\n{old.text}=======\n{new.text}>>>>>>> REPLACE\n"
            yield old, replace(new, role=Role.PATCH, text=text)
