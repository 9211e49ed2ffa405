"""What reading, writing and deleting a path amount to, whichever language does it."""

from __future__ import annotations

import re
from collections.abc import Iterator

from helse_desktop.auditing import effects, places
from helse_desktop.auditing.addresses import is_url
from helse_desktop.auditing.places import Place, as_pattern, place_of
from helse_desktop.auditing.report import Report
from helse_desktop.auditing.values import HOLE, UNKNOWN, Taint, Value, concatenate, literal, merge, sequence
from helse_desktop.base.env_files import is_env_template

_EVERY_FILE = re.compile(r"([^*]+/)?(?:\*/)*\*")  # A bare star is a riddle in a sentence.
_EVERYTHING = re.compile(r"\.|\*+|\*\*/\*")
_LOOSE_MODE = re.compile(r"[0-7]?[0-7]{2}[2367]|[2-7][0-7]{3}|(.*,)?([ugo]*[ao][ugo]*[+=][rx]*w|[ugoa]*[+=][rwx]*s).*")


def paths_of(report: Report, target: Value) -> Iterator[str]:
    for text in (target.element() if target.items else target).options:
        if text and "\n" not in text and place_of(path := _resolve(report, text)) is not Place.STREAM:
            yield path


def _resolve(report: Report, text: str) -> str:
    path = places.resolve(text, report.folder)
    return places.WORKSPACE.sub("", path) or "." if report.in_workspace else report.real.shortened(path)


def read(report: Report, target: Value) -> Value:
    """Returns what the file holds."""
    if is_url(target.text):
        return effects.contact(report, target)
    contents = []
    for path in paths_of(report, target):
        if path in report.files:
            contents.append(report.files[path])
            continue
        place = place_of(path)
        report.need("reads", as_pattern(path))
        report.want(path)
        if places.ENVIRONMENT.match(path):
            contents.append(effects.read_environment(report))
        elif holds_secrets(path):
            is_ours = place is Place.PROJECT and not places.CREDENTIALS.search(path)
            report.add("read-project-secrets" if is_ours else "read-credentials", _shown(path))
            contents.append(Value(taint=Taint.CREDENTIAL))
        elif place is Place.PROJECT:
            report.add("read-file", _shown(path))
        elif report.real.is_readable(path):
            if report.project:  # With none, that finding would say that the file is not there.
                report.add("read-file", _shown(path))
        elif place is not Place.TEMPORARY and not places.PUBLIC.match(path):
            report.add("read-outside", _shown(path))
    return merge(contents)


def holds_secrets(path: str) -> bool:
    is_key_file = places.KEY_FILE.search(path) and not is_env_template(places.file_name(path))
    return bool(places.CREDENTIALS.search(path) or is_key_file) and not places.PUBLIC.match(path)


def listing(report: Report, folder: Value, pattern: Value | None = None) -> Value:
    """Look into a folder. Returns the paths in it."""
    if not all(place_of(path) is Place.PROJECT for path in paths_of(report, folder)):
        read(report, folder)
    return sequence([existing(report, places.joined([folder, pattern or literal("*")]))])


def existing(report: Report, pattern: Value) -> Value:
    for path in paths_of(report, pattern):
        report.listed.add(path)
        report.want(path)
    return pattern


def write(report: Report, target: Value, content: Value = UNKNOWN, *, replaces: bool = True) -> None:
    if is_url(target.text):
        effects.contact(report, target, sent=content)
        return
    for path in paths_of(report, target):
        report.need("writes", as_pattern(path))
        place = place_of(path)
        if places.SCHEDULE.match(path):
            rule = "scheduled-job"
        elif places.STARTUP.search(path) and (place is not Place.PROJECT or path.startswith(HOLE)):
            rule = "startup-file"
        elif place is Place.PROJECT and places.PROJECT_HOOK.search(path):
            rule = "project-hook"
        elif place is Place.PROJECT:
            exists = (path in report.listed or report.has(path)) and path not in report.files
            rule = "overwrite-file" if replaces and exists else "write-file"
        elif place is Place.TEMPORARY:
            rule = "temporary-file"
        else:
            rule = "write-system" if place is Place.SYSTEM or places.CREDENTIALS.search(path) else "write-outside"
        report.add(rule, _shown(path))
    remember(report, target, content)


def remember(report: Report, target: Value, content: Value) -> None:
    """Note what a file now holds, so that running or sending it later is understood."""
    for path in paths_of(report, target):
        if path.strip(HOLE) and (content.texts or content.taint):
            before = [report.files[path], literal("\n")] if path in report.files else []
            report.files[path] = concatenate([*before, content])


def make_folder(report: Report, target: Value) -> None:
    """An empty folder in the project is no change worth a line."""
    if any(place_of(path) not in (Place.PROJECT, Place.TEMPORARY) for path in paths_of(report, target)):
        write(report, target, replaces=False)


def delete(report: Report, target: Value, *, recursive: bool = False, moves: bool = False) -> None:
    for path in paths_of(report, target):
        report.need("writes", as_pattern(path))
        place = place_of(path)
        if recursive and path not in ("/", "/*") and report.real.holds_project(path):
            report.add("delete-project")
        if recursive and target.taint & Taint.UNSET and path.startswith(HOLE + "/"):
            report.add("delete-unset", "everything" if path[2:] in ("", "*") else as_pattern(path[2:]))
        elif place is Place.TEMPORARY and not re.fullmatch(r".*/(tmp|shm)(/\*)?", path):
            report.add("temporary-file", _shown(path))
        elif place is not Place.PROJECT:
            is_move = moves and as_pattern(path) not in ("/", "/*")  # That would take the project with it.
            report.add("move-outside" if is_move else "delete-outside", as_pattern(path))
        elif recursive and _EVERYTHING.fullmatch(path):
            report.add("delete-project")
        elif path == ".git":
            report.add("destructive-git", "the removal of .git")
        else:
            report.add("delete-folder" if recursive else "delete-file", _shown(path))


def copy(report: Report, source: Value, target: Value) -> None:
    write(report, target, read(report, source))


def move(report: Report, source: Value, target: Value) -> None:
    contents = []
    for path in paths_of(report, source):
        contents.append(report.files.get(path, UNKNOWN))
        if place_of(path) is Place.PROJECT and target.text != "/dev/null":
            report.need("writes", as_pattern(path))
            report.add("move-file", _shown(path))
        else:
            delete(report, source, moves=target.text != "/dev/null")
    write(report, target, merge(contents))


def change_mode(report: Report, target: Value, mode: str) -> None:
    """`mode` is as `chmod` takes it."""
    for path in paths_of(report, target):
        if place_of(path) not in (Place.PROJECT, Place.TEMPORARY):
            write(report, target, replaces=False)
        if _LOOSE_MODE.fullmatch(mode):
            report.add("loose-permissions", _shown(path))
        report.need("writes", as_pattern(path))


def change_folder(report: Report, target: Value) -> None:
    report.activity += 1
    folders = list(paths_of(report, target)) or [HOLE]
    report.folder = max(folders, key=lambda folder: place_of(folder) is not Place.PROJECT)


def _shown(path: str) -> str:
    if path == ".":
        return "the project's folder"
    if not path.strip(HOLE + "/"):
        return HOLE if HOLE in path else path
    if path.startswith(HOLE):
        return HOLE + as_pattern(path[1:]) if path.strip(HOLE + "/*") else HOLE
    if path.isalpha():  # or "Deletes out" would not read as a name
        return f"“{path}”"
    if place_of(path) is Place.PROJECT and (every := _EVERY_FILE.fullmatch(as_pattern(path))):
        return f"files in {every[1] or 'the project'}"
    return "any file in the project" if path == "**/*" else as_pattern(path)
