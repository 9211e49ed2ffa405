"""Where a path in a script points, going by its text alone."""

from __future__ import annotations

import posixpath
import re
from enum import Enum, auto
from functools import lru_cache

from helse_desktop.auditing.values import HOLE, Value, concatenate, literal

HOME = "~"
TEMPORARY_FOLDER = literal("/tmp")
TEMPORARY_FILE = literal(f"/tmp/{HOLE}")


class Place(Enum):
    PROJECT = auto()  # also a path that is decided at run time
    TEMPORARY = auto()
    STREAM = auto()  # /dev/null and the like
    SYSTEM = auto()
    OUTSIDE = auto()


_STREAM = re.compile(r"-$|/dev/(null|zero|u?random|std(in|out|err)|tty|fd/.*|full)$|/proc/self/fd/")
_TEMPORARY = re.compile(r"(/private)?(/tmp|/var/tmp|/dev/shm)(/|$)")
_SYSTEM = re.compile(r"/$|/(etc|usr|s?bin|lib\d*|boot|dev|proc|sys|var|run|System|Library)(/|$)|(?i:[a-z]:/windows)")
_ROOTED = re.compile(r"[/~]|[A-Za-z]:/")
PUBLIC = re.compile(
    r"/(usr|s?bin|lib\d*|sys|System/Library/Fonts|Library/Fonts)(/|$)|/etc/(os-release|ssl/certs|localtime|timezone)"
    r"|/proc/(cpuinfo|meminfo|loadavg|uptime|version|stat$|self/(stat|limits|cgroup))"
)
WORKSPACE = re.compile(r"^(~|/home/sandbox)/workspace(/|$)")
ENVIRONMENT = re.compile(r"/proc/[^/]+/environ$")
CREDENTIALS = re.compile(
    r"(^|/)(\.ssh|\.aws|\.azure|\.gnupg|\.kube|\.password-store|\.config/(gcloud|gh|google-chrome)|\.mozilla|Keychains"
    r"|keyrings|\.docker/config\.json|[._]netrc|\.git-credentials|\.pgpass|\.my\.cnf|\.\w+_history|Login Data"
    r"|wallet\.dat|\.cache/huggingface/token)(/|$)(?!.*\.pub$)|^/etc/(g?shadow|sudoers|ssh/|ssl/private)|^~/\.(npmrc|pypirc)$"
)
KEY_FILE = re.compile(r"(^|/)(\.env(\.[^/]*|rc)?|id_(rsa|dsa|ecdsa|ed25519)|[^/]*\.(pem|key|p12|pfx))$")
STARTUP = re.compile(
    r"(^|/)(\.(bashrc|bash_profile|bash_login|bash_logout|profile|zshrc|zshenv|zprofile|zlogin|xinitrc|xprofile)"
    r"|\.gitconfig|\.config/(autostart|systemd|fish)|authorized_keys|Launch(Agents|Daemons)|Start Menu/Programs/Startup"
    r"|(site|user)customize\.py|site-packages/[^/]*\.pth)(/|$)"
    r"|^/etc/(profile|bash\.bashrc|rc\.local|init\.d|systemd|ld\.so\.preload|environment)"
)
SCHEDULE = re.compile(r"/etc/(ana)?cron|/var/spool/(cron|at)")
PROJECT_HOOK = re.compile(
    r"(^|/)(\.git/(hooks|config)|\.husky|\.github/workflows|\.gitlab-ci\.yml|\.vscode/(tasks|settings|launch)\.json"
    r"|\.envrc|\.env|sandbox\.Dockerfile)(/|$)"
)


@lru_cache(maxsize=256)
def resolve(text: str, folder: str = ".") -> str:
    """`text` as seen from `folder`: relative to the project, or else starting at `/`, `~` or a hole."""
    text = text[:4096]
    if re.match(r"[A-Za-z]:\\|~\\", text):
        text = text.replace("\\", "/")
    text = re.sub(r"^(\$HOME\b|\$\{HOME\}|%USERPROFILE%)", HOME, text.removeprefix("file://"))
    if not text.startswith(HOLE):
        text = join(folder, text)
    if text.startswith(HOME):  # rooted first, or `~/..` would come out as the project
        return re.sub("^/~", HOME, posixpath.normpath("/" + text))
    if text.startswith(HOLE):
        return text
    return re.sub(r"^/project(/|$)", "", re.sub("^//", "/", posixpath.normpath(text))) or "."


def join(folder: str, name: str) -> str:
    return name if _ROOTED.match(name) or not folder else f"{folder.rstrip('/')}/{name}"


def joined(parts: list[Value]) -> Value:
    return concatenate(parts, join) if parts else literal(".")


def parent(path: str) -> str:
    head, _, tail = path.rstrip("/").rpartition("/")
    if tail in (".", "..", HOME):
        return path + "/.."
    return head or ("/" if path.startswith("/") else HOLE if tail == HOLE else ".")


def file_name(path: str) -> str:
    """Taken out of its pattern, a star is one name that is decided at run time."""
    return path.rpartition("/")[2].replace("*", HOLE)


def without_extension(path: str) -> str:
    return re.sub(r"\.\w+$", "", path).replace("*", HOLE)


@lru_cache(maxsize=256)
def place_of(path: str) -> Place:
    """`path` is a result of `resolve`."""
    if _STREAM.match(path):
        return Place.STREAM
    if _TEMPORARY.match(path):
        return Place.TEMPORARY
    if _SYSTEM.match(path):
        return Place.SYSTEM
    return Place.OUTSIDE if _ROOTED.match(path) or path == ".." or path.startswith("../") else Place.PROJECT


def as_pattern(path: str) -> str:
    return re.sub(f"{HOLE}[{HOLE}*]*", "*", path)
