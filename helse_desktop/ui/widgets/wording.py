"""The core words its advice for the command line. In the window, the same advice names a button or a field."""

from __future__ import annotations

import re
from collections.abc import Callable
from functools import cache

from helse_desktop.model.policy import FIELDS, Level

_VALUE = r"(?:'[^']*'|[^\s`]*[^\s`.,;:)])"
_PROSE = "or|and|cannot|names|need|does|relative"  # what follows a flag that has no value
# Whole phrases come first, where a sentence needs more than another name.
_PHRASES: dict[str, str | Callable[[re.Match[str]], str]] = {
    r"To build on it, add --after \w+": "To build on it, choose it under Steps",
    r"Run it without --after": "Untick “Build on” above the tabs",
    r"Name one with --project|Name the folder that holds the files with --project": "Choose File > Open project",
    r"a wider project with --project": "open a wider project",
    r"Approve it, or add --yes": "Approve it to save it",
    r"Read it, then add --trust-project; or leave it aside with --image \S+[^.]": "Read and build it under Images",
    r" ?Choose with --block N\.": "",
    r", or settle it with --on-conflict [^.]*": ", or choose which version to keep in the review",
    r"undo only the other files \(--keep-mine\)": "choose Undo the other files",
    r", or add --force| \(--disk\)": "",
    r" --keep-bucket deletes only this machine's copy\.": "",
    r", and with --keep-workspace only the workflow": "",
    r", or hand it to the workflow with --workspace \S+[^.]": ", or choose that workspace for the workflow",
    r"raise the database's --timeout": "raise the database's time limit in Settings",
    r"(?<=[.:] )`--git history` gives|^`--git history` gives": "Setting Git to “All history” in Run options gives",
    r"unless you choose `--git none`": "unless you set Git to “None” in Run options",
    r"With --mount none,": "With “Project files” set to “None”,",
    r"With --git none,": "With Git set to “None”,",
    r"what --read (?:shows|names)": "the other files",
    r"--level (\w+) uses": lambda found: f"{found[1].capitalize()} uses",
    r"name a folder with --project": "open a folder",
    r"add --no-observe": "untick “Record activity” in Run options",
    r"--allow-host adds one": "add it under “Allowed hosts” in Run options",
    r"add --send-modules": "tick “Send node_modules” in Run options",
    r" \(--level \w+\)": "",
    r"or `helse workspace sync [^`]*`": "or you can choose Sync",
    r"which `helse apply \w+` applies": "which you can apply under Steps",
    r"`helse workflow save [^`]*` approves the edit": "Edit the workflow to approve the change",
    r"`helse agent reset [^`]*` deletes it": "choose “Reset its home” when you start the agent",
    r"or use --mount none": "or set “Project files” to “None” in Run options",
    r"To pass (\w+) on, add:(?: --env \w+)+$": r"To pass \1 on, add the name under “Variables” in Run options.",
    r"To install them, add: --with ": "To install them, enter these under “Packages” in Run options: ",
    r"`--env (\w+)` passes": r"Giving only the name \1 passes",
    r"needs its own --allow-host entry": "needs its own entry under “Allowed hosts”",
    r": set HELSE_PASSPHRASE, or run `helse secret set` on a terminal to be asked for one": "",
    r",? or (?:with |run )?`helse (?:e2b key|image use|tool attach|database add|tool search)[^`]*`(?: or `[^`]*`)?": "",
    r"`helse usage`, or Disk usage in Settings,": "Settings > Disk usage",
    r"(?:, as with|, as in) `helse [^`]*`": "",
    r"with `helse diff \w+`, or go back to this one with `helse rewind`": "under Steps, or go back to this one there",
    r"apply the patch from `helse diff RUN`": "use Copy as a patch, and apply that",
    r"save them with `helse show RUN --artifacts DIR`": "save them from Outputs",
    r"(first): `helse undo \w+`": r"\1, in its review",
    r"`helse history --all --pinned` lists them, and `helse delete` deletes one": "You can unpin them under Runs",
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
}


def for_window(text: str) -> str:
    """For Helse's own sentences only. A finding or a program's output may quote a flag, and must stay as it is."""
    if "--" not in text and "`helse " not in text:
        return text
    for phrase, replacement in _PHRASES.items():
        text = re.sub(phrase, replacement, text)
    for command, place in _PLACES.items():
        pattern = rf"`helse (?:{command})\b[^`]*`"
        text = re.sub(rf"\b([Rr]un|with|[Ss]ee) {pattern}", lambda found: _go_to(found[1], place), text)  # noqa: B023
        text = re.sub(rf"(?:^|(?<=[.?] )){pattern}", place[0].upper() + place[1:], text)
        text = re.sub(pattern, place, text)
    return _flag_pattern().sub(_as_field, text)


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
