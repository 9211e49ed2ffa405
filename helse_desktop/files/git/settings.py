"""Which of git's settings a box gets. They are picked by name, so none of them is a program or a credential."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path

from helse_desktop.files.change_set import parents_of
from helse_desktop.files.git.locating import Location, read_small
from helse_desktop.files.git.program import GitProgram
from helse_desktop.files.scanning import Signature, signature_of

Setting = tuple[str, str]

_PATIENCE_S = 5  # An include can name a pipe.
_USUAL_ID_LENGTH = 7
_PERSONAL = re.compile(r"(user|author|committer)\.(name|email)|init\.defaultbranch")
_BEHAVIOUR = re.compile(
    r"core\.(autocrlf|eol|safecrlf|filemode|ignorecase|symlinks|precomposeunicode|quotepath|abbrev|whitespace)"
    r"|diff\.(renames|algorithm|noprefix|mnemonicprefix|context)|status\.(showuntrackedfiles|short|branch)"
    r"|log\.(date|decorate|follow|mailmap|abbrevcommit)|format\.pretty|(tag|branch)\.sort|versionsort\.suffix"
    r"|merge\.(ff|conflictstyle)|pull\.(ff|rebase)|push\.default|submodule\.(.+\.)?(active|ignore)"
)
_TRACKING = re.compile(r"(remote|submodule)\..+\.url|remote\..+\.fetch|branch\..+\.(remote|merge)")
# Upkeep would rewrite the packs, which the next run would then have to copy again.
_FIXED = (("core.bare", "false"), ("gc.auto", "0"), ("maintenance.auto", "false"))


@dataclass(frozen=True)
class Settings:
    own: tuple[Setting, ...]  # from the person's and the system's files
    all: tuple[Setting, ...]
    # The files that they were read from, as those were then. Empty if other files may have had a say.
    read_from: tuple[tuple[str, Signature | None], ...] = ()

    @classmethod
    def read(cls, git: GitProgram, location: Location, earlier: Settings | None = None) -> Settings:
        """This is the one command that is given the real repository. It lists the settings, and acts on none."""
        usual = tuple((path, _signature(path)) for path in _usual_files(git, location))
        if earlier and earlier.read_from == usual:
            return earlier
        listing = replace(git, patience_s=_PATIENCE_S).run(
            location.own, "config", "--list", "--show-scope", "--show-origin", "-z", with_own_settings=True
        )
        fields = os.fsdecode(listing).split("\0")
        found = [
            (scope, (key, value if separator else "true"))
            for scope, (key, separator, value) in zip(
                fields[::3], (field.partition("\n") for field in fields[2::3]), strict=False
            )
        ]
        own = tuple(setting for scope, setting in found if scope in ("system", "global"))
        includes = any(key.startswith(("include.", "includeif.")) for _, (key, _) in found)
        is_usual = not includes and {origin.removeprefix("file:") for origin in fields[1::3]} <= dict(usual).keys()
        return cls(own, tuple(setting for _, setting in found), usual if is_usual else ())

    def get(self, key: str) -> str:
        return dict(self.all).get(key, "")

    @property
    def object_format(self) -> str:
        return "sha256" if self.get("extensions.objectformat") == "sha256" else "sha1"

    @property
    def is_partial(self) -> bool:
        return any(key == "extensions.partialclone" or key.endswith(".promisor") for key, _ in self.all)

    @property
    def personal(self) -> tuple[Setting, ...]:
        """What holds in every repository, also one that a run makes."""
        return tuple(setting for setting in self.own if _PERSONAL.fullmatch(setting[0]))

    def for_box(self, *, has_history: bool, short_id_length: int = 0) -> bytes:
        kept = [(key, value) for key, value in self.all if _PERSONAL.fullmatch(key) or _BEHAVIOUR.fullmatch(key)]
        if short_id_length > _USUAL_ID_LENGTH and self.get("core.abbrev") in ("", "auto"):
            kept.append(("core.abbrev", str(short_id_length)))
        for key, value in self.all:
            if _TRACKING.fullmatch(key) and "://" not in key and (has_history or key.endswith(".url")):
                kept.append((key, without_credentials(value)))
        return config_text([*format_settings(self.object_format), *kept, *_FIXED])

    def ignore_rules(self, location: Location) -> bytes:
        """The rules that no file in the copy holds. Only the person's own settings may name a file to read."""
        usual = os.path.join(os.environ.get("XDG_CONFIG_HOME") or "~/.config", "git", "ignore")
        file = Path(os.path.realpath(os.path.expanduser(dict(self.own).get("core.excludesfile", usual))))
        rules = [read_small(file.parent, file.name), read_small(location.common, "info/exclude")]
        for folder in ("", *(f"{path}/" for path in parents_of(location.prefix[:-1]))) if location.prefix else ():
            way_down = os.fsencode(location.prefix.removeprefix(folder))
            for rule in read_small(location.top, f"{folder}.gitignore").splitlines():
                sign, pattern = (b"!", rule[1:]) if rule.startswith(b"!") else (b"", rule)
                if b"/" not in pattern.rstrip(b"/ ") or pattern.startswith(b"**/"):
                    rules.append(rule)
                elif (anchored := pattern.lstrip(b"/")).startswith(way_down):
                    rules.append(sign + b"/" + anchored.removeprefix(way_down))
        return b"\n".join(rules) + b"\n"


def _usual_files(git: GitProgram, location: Location) -> list[str]:
    """Where git may find settings, whether or not a file is there yet."""
    system = os.environ.get("GIT_CONFIG_SYSTEM", "/etc/gitconfig"), Path(git.path).parent.parent / "etc/gitconfig"
    shared = os.path.join(os.environ.get("XDG_CONFIG_HOME") or "~/.config", "git", "config")
    personal = os.environ.get("GIT_CONFIG_GLOBAL", "~/.gitconfig"), shared
    own = location.common / "config", location.own / "config.worktree"
    return [os.path.expanduser(path) for path in (*system, *personal, *own)]


def _signature(path: str) -> Signature | None:
    try:
        return signature_of(os.stat(path))
    except OSError:
        return None


def without_credentials(address: str) -> str:
    """Only ssh has a user's name that is no secret."""
    scheme, separator, rest = address.partition("://")
    if not separator:
        return re.sub(r"^([^@:/]*):.*@", r"\1@", address, flags=re.DOTALL)
    login, _, place = rest.rpartition("@")
    user = f"{login.partition(':')[0]}@" if login and "ssh" in scheme else ""
    return f"{scheme}://{user}{re.split('[?#]', place)[0]}"


def format_settings(object_format: str, *, reftable: bool = False) -> list[Setting]:
    extensions = [("extensions.objectformat", object_format)] * (object_format != "sha1")
    extensions += [("extensions.refstorage", "reftable")] * reftable
    return [("core.repositoryformatversion", str(int(bool(extensions)))), *extensions]


def config_text(settings: Iterable[Setting]) -> bytes:
    text = []
    for key, value in settings:
        section, _, rest = key.partition(".")
        subsection, _, name = rest.rpartition(".")
        header = f"{section} {quoted(subsection)}" if subsection else section
        text.append(f"[{header}]\n\t{name} = {quoted(value)}\n")
    return os.fsencode("".join(text))


def quoted(text: str) -> str:
    return '"' + text.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n") + '"'
