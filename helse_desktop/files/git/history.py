"""A repository's reachable history, checked for left-out files and packed anew.

Both take time in a long history, so it is kept in layers. New commits add one, and a layer is dropped with those above
it as soon as some of it is no longer reachable, as after an amend.
"""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence, Set
from pathlib import Path
from typing import NamedTuple

from helse_desktop.files.git.program import lines
from helse_desktop.files.git.view import View

_MAX_LAYERS = 24
_MAX_EXAMPLES = 20


class Layer(NamedTuple):
    tips: list[str]  # it holds what these reach and the layers below do not
    left_out: list[str]  # some of the left-out paths in it
    packs: list[str] | None = None  # None until a run may have it


def checked_layers(
    view: View, earlier: Sequence[Layer], tips: Set[str], is_left_out: Callable[[str], bool]
) -> list[Layer]:
    layers = list(earlier if len(earlier) < _MAX_LAYERS else earlier[:1])
    while layers and not _is_reachable(view, {tip for layer in layers for tip in layer.tips} - tips, tips):
        layers.pop()
    if new := sorted(set(tips).difference(*(layer.tips for layer in layers))):
        # Each path of a commit is either in a parent or listed for it. A listing of objects would give a file
        # that has had two names only one of them.
        options = ("--stdin", "--format=", "--name-only", "-z", "-c", "--root", "--no-renames")
        listing = view.run("log", *options, stdin=lines(_beyond(new, layers)))
        paths = {os.fsdecode(name) for name in set(listing.split(b"\0")) if name}
        layers.append(Layer(new, sorted(filter(is_left_out, paths))[:_MAX_EXAMPLES]))
    return layers


def packed_layers(view: View, layers: Sequence[Layer], target: Path, options: Sequence[str]) -> list[Layer]:
    return [
        layer._replace(packs=view.pack(target, _beyond(layer.tips, layers[:number]), "--revs", *options))
        if layer.packs is None
        else layer
        for number, layer in enumerate(layers)
    ]


def _beyond(tips: Sequence[str], layers: Sequence[Layer]) -> list[str]:
    return [*tips, *(f"^{tip}" for layer in layers for tip in layer.tips)]


def _is_reachable(view: View, former: Set[str], tips: Set[str]) -> bool:
    """A former tip that is not a commit is a tag that has been deleted, or is gone from the repository."""
    if not (asked := sorted(former)):
        return True
    if view.commits_of(asked) != asked:
        return False
    return not view.words("rev-list", "--stdin", "-n1", stdin=[*asked, *(f"^{tip}" for tip in tips)])
