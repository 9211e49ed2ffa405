"""Which of the paths that a run looked for in vain the person has.

Programs look for far more than they need: along search paths, in each folder above theirs, and for their own settings.
None of that is a miss. What this machine has is not for an agent to know, so its run's paths are judged by name alone.
"""

from __future__ import annotations

import contextlib
import os
import posixpath
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from helse_desktop.base.errors import InputError
from helse_desktop.base.text import printable, some_paths
from helse_desktop.boxes.sightings import Act
from helse_desktop.files.exclusions import Exclusions, is_private_name
from helse_desktop.model.observed import Miss
from helse_desktop.model.results import Origin
from helse_desktop.runs.observation.places import Places, Sought
from helse_desktop.runs.plan import Plan

LEFT_OUT, OUTSIDE, LINKED = "left out", "outside the project", "behind a link out of the project"
NOT_MOUNTED, NOT_WRITABLE, NO_COMMAND = "the run has no project", "cannot be written", "not installed in the sandbox"

_CAUSES = {
    LEFT_OUT: "it is left out of every run",
    OUTSIDE: "it is outside the project",
    LINKED: "it is behind a link that leads out of the project",
    NOT_MOUNTED: "the run has none of the project's files",
    NO_COMMAND: "it is not installed in the sandbox",
}
_MOST_MISSES = 200
_TOOLS_SETTINGS = re.compile(
    r"~/(go|snap|node_modules|(\w*_|seaborn-)data|\.(cache|local|config|(config/|local/(share|state)/)?\.?("
    r"git\w*|p?npm\w*|node\w*|nvm|yarn\w*|bun|deno|corepack|volta|fnm|asdf|mise|tool-versions|pip|uv|pypoetry|pyenv|pdb"
    r"|python\w*|pydistutils|ipython|jupyter|conda\w*|matplotlib|fonts?|fontconfig|keras|mypy|ruff|pylint\w*|black|cargo"
    r"|rustup|go|m2|mavenrc|gradle|java|sdkman|ccache|cmake|bash\w*|profile|inputrc|editrc|terminfo|curlrc|wgetrc|mime"
    r"|less\w*|vim\w*|nano\w*|sqlite\w*|psqlrc|editorconfig|configstore|user-dirs|ssh|netrc|_netrc|pgpass|postgresql"
    r")([./_-].*)?))(/?$|(?<!\.config)(?<!\.local)/)|~/\.local/(bin|lib)"
)
# Tools look for these in the folder just above a project, without going on to the top.
_MARKERS = ("__init__.py", "conftest.py", "package.json", "node_modules", "pom.xml", "Cargo.toml")
_SYSTEM = re.compile(
    r"/(etc|snap|root|var(?!/(log|www|data|backups|tmp)/))(/|$)|/opt/.*/(s?bin|lib\w*|include|share)\b"
)
# Libraries and compilers look for these in passing, and do as well without them.
_OPTIONAL = re.compile(
    r"xdg-.*|.*browser|firefox.*|chrom.*|google-chrome.*|lynx|w3m|e?links|gio|gvfs-open|lsb_release|lscpu|file|less|pager"
    r"|fc-list|kpsewhich|nvidia-smi|ldconfig|ldd|objdump|ld|g?cc|.*-linux-.*|ccache|sccache|gmake|hg|svn|bzr|node|git"
    r"|python[\d.]*|pypy\d*|watchman|dircolors|lesspipe|tput|getconf|ps|which|man|dpkg.*|rustc|keyring"
)


class Missed(NamedTuple):
    miss: Miss
    sought: Sought
    is_telling: bool  # it is worth a notice even when the run has ended well

    @property
    def in_words(self) -> str:
        who, path = printable(self.sought.program.name or "It"), some_paths([self.miss.path])
        if self.sought.act is Act.REFUSED:
            return f"{who} tried to write {path}, and could not: that is outside the project."
        what = f"the command {path}" if self.sought.act is Act.COMMAND else path
        return f"{who} looked for {what} and did not get it: {_CAUSES[self.miss.reason]}."


class Misses:
    def __init__(self, plan: Plan, places: Places, environ: Mapping[str, str]) -> None:
        self._plan, self._places, self._environ = plan, places, environ
        self._home = Path(environ.get("HOME") or Path.home())
        self._is_for_agent = plan.request.origin is Origin.AGENT
        self._exclusions = Exclusions(None)
        with contextlib.suppress(OSError, InputError):
            self._exclusions = Exclusions(plan.staged_project)

    def among(self, sought: Sequence[Sought]) -> list[Missed]:
        """Blocks."""
        searched = self._searched_upwards(sought)
        found: dict[str, Missed] = {}
        for each in sought:
            if len(found) < _MOST_MISSES and each.name not in found and each.in_box not in searched:
                with contextlib.suppress(OSError, ValueError):
                    if reason := self._why_missed(each):
                        found[each.name] = Missed(Miss(each.name, reason), each, self._is_telling(each))
        # A folder on the way to a missed file tells nothing more.
        return [each for name, each in found.items() if not any(other.startswith(f"{name}/") for other in found)]

    def _why_missed(self, sought: Sought) -> str:
        if "\\" in sought.name:  # On Windows it could name another machine.
            return ""
        if sought.act is Act.COMMAND:
            return NO_COMMAND if not self._is_for_agent and self._has_command(sought.name) else ""
        if self._places.is_in_project(sought.in_box):
            return self._why_not_in_project(sought)
        if self._is_for_agent or self._is_a_tools_own(sought) or (real := self._real_path(sought)) is None:
            return ""
        if sought.act is Act.REFUSED:
            return NOT_WRITABLE if self._places.is_work(sought.in_box) and os.access(real.parent, os.W_OK) else ""
        return OUTSIDE if real.exists() else ""

    def _why_not_in_project(self, sought: Sought) -> str:
        project, name = self._plan.project, sought.name
        if project is None or ".git" in name.split("/") or (sought.program.name == "git" and sought.act is Act.LOOK):
            return ""
        if self._is_for_agent:
            return LEFT_OUT if self._plan.staged_project and self._exclusions.covers(name) else ""
        if not os.path.exists(real := project / name):
            return ""
        if self._plan.staged_project is None:
            return NOT_MOUNTED if sought.act is Act.OPEN or self._is_in_code(name) else ""
        if self._exclusions.covers(name, is_folder=real.is_dir()):
            return LEFT_OUT
        return "" if real.resolve().is_relative_to(project) or "bin" in name.split("/") else LINKED

    def _real_path(self, sought: Sought) -> Path | None:
        if self._plan.workspace:  # It is the same on every machine, so nothing of this one is expected there.
            return None
        if sought.climbed:
            return Path(os.path.normpath(self._plan.project / sought.climbed)) if self._plan.project else None
        return self._home / sought.name[2:] if sought.name.startswith("~") else Path(sought.name)

    def _is_a_tools_own(self, sought: Sought) -> bool:
        folder, name = posixpath.split(sought.in_box)
        if self._is_in_code(name) and sought.act is not Act.LOOK:
            return False
        if sought.name.startswith("~/."):
            return bool(self._plan.preset or _TOOLS_SETTINGS.match(sought.name))
        is_hidden = not self._places.is_work(sought.in_box) and not is_env_file(name)
        is_marker = self._places.is_above_project(folder) and name in _MARKERS
        is_on_path = not sought.climbed and posixpath.basename(folder) in ("bin", "sbin", "shims")
        is_system = _SYSTEM.match(sought.name) and not self._places.is_above_project(folder) and not sought.climbed
        return bool(is_hidden or is_marker or is_on_path or is_system)

    def _searched_upwards(self, sought: Sequence[Sought]) -> set[str]:
        """The paths of searches that went through several folders above the project, unless the code led them."""
        above = [each.in_box for each in sought if self._places.is_above_project(posixpath.dirname(each.in_box) or "-")]
        levels = Counter(map(posixpath.basename, set(above)))
        names = {
            name for name, times in levels.items() if times > 1 and not (is_env_file(name) or self._is_in_code(name))
        }
        return {path for path in above if posixpath.basename(path) in names}

    def _has_command(self, name: str) -> bool:
        import shutil

        is_wanted = name in self._plan.audit.needs.programs or not _OPTIONAL.fullmatch(name)
        return is_wanted and shutil.which(name, path=self._environ.get("PATH", "")) is not None

    def _is_in_code(self, name: str) -> bool:
        return name in self._places.code

    def _is_telling(self, sought: Sought) -> bool:
        name = posixpath.basename(sought.name)
        is_vite = any(each.startswith("vite") for each in sought.program.names)
        if is_env_file(name) and is_vite and self._plan.project and not self._is_for_agent:
            real = self._plan.project / sought.name
            return real.is_file() and b"VITE_" in real.read_bytes()  # It takes no other variable from there.
        return name != ".npmrc"


def is_env_file(name: str) -> bool:
    return is_private_name(name) and ".env" in name.lower()
