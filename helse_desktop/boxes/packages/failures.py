"""Why an install failed, from the installer's own log."""

from __future__ import annotations

import re
from collections.abc import Sequence

from helse_desktop.base.errors import HelseError
from helse_desktop.base.text import printable
from helse_desktop.boxes.packages.requirements import without_credentials
from helse_desktop.model.events import Connection

_MAX_REASON_LENGTH = 700
_ERROR_LINE = re.compile(r"^[ \t]*(?:ERROR:|error:|×|npm (?:error|ERR!)|\w+Error:)[ \t]*(\S.*)", re.MULTILINE)  # noqa: RUF001
_NOISE = re.compile(r"A complete log|subprocess-exited-with-error|Note that you can|tarball, folder|^\d+\s*$|^code ")
_UNREACHED = re.compile(r"connection broken by '(.*)'")
_FIXES = (
    (r"is too old to honour", "Upgrade it to pip 26 or later, or remove the minimum age from your settings."),
    (
        r"does not provide upload-time|is missing an upload date",
        "Your minimum age for packages needs dates, and your index gives none. Remove it, or use another index.",
    ),
    (
        r"`exclude-newer`|with a date before",
        "Your minimum age for packages rules out the versions that would fit. Name an older one, or wait.",
    ),
    (r"No space left|ENOSPC|Disk quota", "The disk is full. `helse prune` frees some space."),
    (
        r"CERTIFICATE_VERIFY_FAILED|SELF_SIGNED_CERT|UNABLE_TO_(?:GET|VERIFY)",
        "The index's certificate is not trusted. Name its authority in PIP_CERT, or in npm's `cafile`.",
    ),
    (
        r"connection broken by|ENOTFOUND|ECONNREFUSED|ECONNRESET|EAI_AGAIN|ETIMEDOUT",
        "The index could not be reached. Check the network and your proxy.",
    ),
    (r"\bE?40[13]\b|User for ", "The index refused. Check the account in your pip or npm settings."),
    (r"ResolutionImpossible|ERESOLVE", "The versions conflict. Loosen one of them."),
    (
        r"No matching distribution|E404|ETARGET",
        "Check that your index has that name and version. Models sometimes invent packages.",
    ),
)


def install_failure(
    requirements: Sequence[str],
    untrusted_log: str,
    exit_code: int,
    connections: Sequence[Connection] = (),
    *,
    has_minimum_age: bool = False,
) -> HelseError:
    lines = [line.strip() for line in _ERROR_LINE.findall(untrusted_log) if not _NOISE.search(line)]
    lines = lines or untrusted_log.strip().split("\n")[-3:]
    causes = [re.sub(r"<[^<>]* at 0x\w+>[:,] ", "", cause) for cause in _UNREACHED.findall(untrusted_log)[-1:]]
    said = " ".join(line.rstrip(".:") + "." for line in dict.fromkeys([*lines[:6], *causes]) if line)
    reason = printable(said[:_MAX_REASON_LENGTH]) or f"The installer exited with {exit_code}."
    fix = next((fix for sign, fix in _FIXES if re.search(sign, untrusted_log)), "The run's log has all that it said.")
    if has_minimum_age and "No matching distribution" in untrusted_log:  # pip does not say when that is why.
        fix += " Your minimum age for packages may also rule it out."
    if refused := next((each for each in connections if not each.allowed), None):
        fix = f"The installer may not contact {refused.host}:{refused.port}. {refused.reason}: --allow-host adds one."
    elif failed := next((each for each in connections if each.reason), None):
        fix = f"{failed.host}:{failed.port} could not be reached: {failed.reason}. Check the network and your proxy."
    return HelseError(f"{listed(requirements)} could not be installed. {reason}", fix)


def listed(requirements: Sequence[str]) -> str:
    shown = without_credentials(", ".join(requirements[:5]))
    return shown if len(requirements) <= 5 else f"{shown} and {len(requirements) - 5:,} more"
