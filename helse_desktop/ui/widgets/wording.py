"""The core words its advice for the command line. In the window, the same advice names a button or a field."""

from __future__ import annotations

import re
from collections.abc import Callable
from functools import cache

from helse_desktop.base.text import format_duration
from helse_desktop.model.policy import FIELDS, Level

_VALUE = r"(?:'[^']*'|[^\s`]*[^\s`.,;:)])"
_EXIT = re.compile(r"(?:Exit (\d+) in|Stopped after) (.+?)\.(?= |$)")
_PROSE = "or|and|cannot|names|need|does|relative"  # what follows a flag that has no value
# Whole phrases come first, where a sentence needs more than another name.
_PHRASES: dict[str, str | Callable[[re.Match[str]], str]] = {
    # Projects and steps
    r"Name one with --project|Name the folder that holds the files with --project": "Choose File > Open project",
    r"a wider project with --project": "open a wider project",
    r"name a folder with --project": "open a folder",
    r"To give it that too, add: --project .*": "To give it that too, open the repository as the project.",
    r"To build on it, add --after \w+": "To build on it, choose it under Steps",
    r"Run it without --after|Leave out --after": "Untick “Build on” above the tabs",
    r"which `helse apply \w+` applies": "which you can apply under Steps",
    r"with `helse diff \w+`, or go back to this one with `helse rewind`": "under Steps, or go back to this one there",
    r"`helse rewind \w+` brings them back": "Rewind to that step under Steps to bring them back",
    r"Add --then COMMAND": "Choose “Correct…” above the editor, and fill in “Then run”",
    # The review
    r", or settle it with --on-conflict [^.]*": ", or choose which version to keep in the review",
    r"undo only the other files \(--keep-mine\)": "choose “Undo the other files”",
    r"apply the patch from `helse diff RUN`": "choose “Copy as a patch”, and apply that",
    r"save them with `helse show RUN --artifacts DIR`": "save them from Outputs",
    r"(first): `helse undo \w+`": r"\1, in its review",
    r"Say how, as in `helse [^`]*`": "Enter the command under “Test command”",
    # Run options
    r"(?<=[.:] )`--git history` gives|^`--git history` gives": "Setting Git to “All history” in Run options gives",
    r"unless you choose `--git none`": "unless you set Git to “None” in Run options",
    r"With --git none,": "With Git set to “None”,",
    r"With --mount none,": "With “Project files” set to “None”,",
    r"or use --mount none": "or set “Project files” to “None” in Run options",
    r"what --read (?:shows|names)": "the other files",
    r"^--read cannot show": "A run cannot be given",
    r"has it without --read": "has it already",
    r"too large to copy for --read": "too large to copy for the run",
    r"To show it, read-only, add: --read .*": "To let the run read it, add it under “Other files” in Run options.",
    r"^--env cannot give the run": "The run cannot be given",
    r"`--env (\w+)` passes": r"Giving only the name \1 passes",
    r"To pass (it|them) on, add: --env .*": r"To pass \1 on, add \1 under “Variables” in Run options.",
    r"Give --cwd relative": "Write “Start in” relative",
    r"Leave out --cwd": "Empty “Start in” in Run options",
    r"To install them, add: --with (.*)": lambda found: (
        f"To install them, enter {found[1].replace(' --with ', ' ')} under “Packages” in Run options."
    ),
    r"--level (\w+) uses": lambda found: f"{found[1].capitalize()} uses",
    r" \(--level \w+\)": "",
    r"add --no-observe": "untick “Record activity” in Run options",
    r"add --send-modules": "tick “Send node_modules” in Run options",
    r"which --network and --with need": "which “Direct network” and “Packages” need",
    r"(with|Grant one with) --(?:database or --tool|tool or --database)": r"\1 “Databases” or “Tools” in Run options",
    r"run with --allow-host [^\s,]+": "add it under “Allowed hosts” in Run options",
    r"--allow-host adds one": "add it under “Allowed hosts” in Run options",
    r"needs its own --allow-host entry": "needs its own entry under “Allowed hosts”",
    # Workspaces, images and agents
    r"Approve it, or add --yes": "Approve it to save it",
    r"or hand it to the workflow with --workspace [\w.-]*\w": "or choose that workspace for the workflow",
    r"`helse workflow save [^`]*` approves the edit": "Edit the workflow to approve the change",
    r"`helse workflow rm [^`]*` deletes both[^.]*": "Delete the workflow first. You can then keep its workspace",
    r"or `helse workspace sync [^`]*`": "or you can choose “Sync”",
    r"`helse workspace rollback [^`]*` (?:goes back to before it|takes it back)": "You can roll it back under Saves",
    r"`helse workspace trim [^`]*` helps": "forgetting older saves helps",
    r"Read it, then add --trust-project; or .*": "Read and build it under Images.",
    r"those listed by `helse image containers`": "those under “Kept containers”",
    r"`helse agent reset [^`]*` deletes it": "choose “Reset its home” when you start the agent",
    r"sign in with `helse agent \S+ -- ([^`]*)`": r"sign in by starting it with the arguments `\1`",
    # Settings
    r"raise the database's --timeout": "raise the database's time limit in Settings",
    r"(?:To start again, run|(If it is forgotten, )run) `helse secret reset`": lambda found: (
        f"{found[1] or 'Otherwise '}choose “Start again” in Settings > Secrets"
    ),
    r"`helse secret set \w+` replaces it": "replace it in Settings > Secrets",
    r"Check the key: `helse tool search brave` sets it again": "Check the key in Settings > Web search",
    r"`helse usage`, or Disk usage in Settings,": "Settings > Disk usage",
    r"`helse prune [^`]*` (?:gives up|deletes) the older ones": "You can free that in Settings > Disk usage",
    r"(?:(?<=[;:,] )|(?<=\())`helse prune` (?:frees some space|helps)": "see Settings > Disk usage",
    r"`helse history --all --pinned` lists them, and `helse delete` deletes one": "You can unpin them under Runs",
    # Advice that has no counterpart in the window
    r" ?Choose with --block N\.| --keep-bucket deletes only this machine's copy\.": "",
    r", or add --force| \(--disk\)|, as with `helse [^`]*`": "",
    r": set HELSE_PASSPHRASE, or run `helse secret set` on a terminal to be asked for one": "",
    r",? or (?:with |run )?`helse (?:e2b key|image use|tool attach|database add|tool search)[^`]*`(?: or `[^`]*`)?": "",
}
# Each command, as the place in the window that does its job.
_PLACES = {
    "prune|usage": "Settings > Disk usage",
    "undo": "Undo",
    "apply": "Apply",
    "diff": "the review",
    "rewind": "the Steps pane",
    "history|show|delete": "the Runs pane",
    "image": "the Images tab",
    "workspace storage": "Settings > Storage",
    "workspace (?:rollback|saves)": "the workspace's Saves tab",
    "workspace (?:sync|trim|move)": "the workspace's menu",
    "workspace|workflow|session": "the Workspaces pane",
    "secret": "Settings > Secrets",
    "e2b": "Settings > E2B",
    "host": "Settings > Remembered hosts",
    "package": "Settings > Packages",
    "database": "Settings > Databases",
    "tool search": "Settings > Web search",
    "tool": "Settings > Attached servers",
    "config trust": "Trust these settings",
    "config": "Settings",
}


def for_window(text: str) -> str:
    """For Helse's own sentences only. A finding or a program's output may quote a flag, and must stay as it is."""
    if "--" not in text and "`helse " not in text:
        return text
    for phrase, replacement in _PHRASES.items():
        text = re.sub(phrase, replacement, text)
    for command, place in _PLACES.items():
        if not re.search(pattern := rf"`helse (?:{command})\b[^`]*`", text):
            continue
        text = re.sub(rf"\b([Rr]un|with|[Ss]ee) {pattern}", lambda found: _go_to(found[1], place), text)  # noqa: B023
        text = re.sub(rf"(?:^|(?<=[.?] )){pattern}", place[0].upper() + place[1:], text)
        text = re.sub(pattern, place, text)
    return _flag_pattern().sub(_as_field, text)


def ending_in_words(message: str, execute_ms: int | None = None) -> str:
    """A run's own clock stands still while it waits for input. `execute_ms` is the time that the meter shows."""
    if (found := _EXIT.match(message)) is None:
        return for_window(message)
    took = found[2] if execute_ms is None else format_duration(execute_ms / 1000)
    ending = {None: "Stopped after", "0": "Finished in"}.get(found[1], f"Exit code {found[1]} after")
    return f"{ending} {took}.{for_window(message[found.end() :])}"


def _go_to(verb: str, place: str) -> str:
    return f"{ {'Run': 'Use', 'run': 'use', 'with': 'in'}.get(verb, verb) } {place}"


@cache
def _flag_pattern() -> re.Pattern[str]:
    """A quotation in backticks is matched whole, so that another program's flags in it are left alone."""
    flags = "|".join(option.flag for option in FIELDS.values() if option.name)
    value = rf"(?: (?!(?:{_PROSE})\b)({_VALUE}))?"
    return re.compile(rf"`[^`]*`|(?:\b([Uu]se) )?(?<!\S)({flags})(?![\w-]){value}")


def _as_field(found: re.Match[str]) -> str:
    verb, flag, value = found.groups()
    if flag is None:
        return found[0]
    option = next(option for option in FIELDS.values() if option.name and option.flag == flag)
    if option.name == "level" and value in list(Level):
        return f"{verb or ''} the {Level(value).label} level".lstrip()
    field = f"“{option.label}” in Run options"
    if value is None or value.isupper():
        return f"{verb or ''} {field}".lstrip()
    verb = {"use": "enter", "Use": "Enter"}.get(verb, verb)
    return f"{verb or ''} {value} under {field}".lstrip()
