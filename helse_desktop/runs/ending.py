"""How a run ended, in words, and what to try next."""

from __future__ import annotations

import re
import signal
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from helse_desktop.base.errors import FixedLimitError, HelseError, LimitError
from helse_desktop.base.text import format_duration
from helse_desktop.boxes.base import BoxOutOfMemoryError, Breach
from helse_desktop.model.events import Connection, Status
from helse_desktop.model.policy import Mount, Policy
from helse_desktop.model.results import Remedy, status_of
from helse_desktop.runs.execution import Cut, Outcome
from helse_desktop.runs.plan import Plan
from helse_desktop.runs.runtimes.base import runtime_of

_MAX_HOST_REMEDIES = 3
_CANNOT_FORK = re.compile(r"fork: (?:retry: )?Resource|can't start new thread|BlockingIOError: \[Errno 11\]|EAGAIN")


@dataclass(frozen=True)
class Ending:
    status: Status
    message: str
    exit_code: int | None = None
    remedies: tuple[Remedy, ...] = ()


STOPPED_EARLY = Ending(Status.STOPPED, "Stopped before the code started.")


def ending_of_error(error: HelseError, policy: Policy) -> Ending:
    if isinstance(error, LimitError):
        remedies = () if isinstance(error, FixedLimitError) else (_more_disk(policy),)
        return Ending(Status.LIMIT_EXCEEDED, str(error), remedies=remedies)
    if isinstance(error, BoxOutOfMemoryError):
        return _out_of_memory(policy)
    return Ending(status_of(error), str(error))


def ending_of(outcome: Outcome, policy: Policy) -> Ending:
    took = format_duration(outcome.usage.elapsed_s)
    breach = outcome.exit.breach if outcome.exit else None
    if outcome.cut is Cut.STOPPED:
        return Ending(Status.STOPPED, f"Stopped after {took}.")
    if outcome.cut is Cut.TIME and outcome.exit is None and policy.level.traits.is_remote:
        # A cloud sandbox can die without a word. Then the clock ran out on Helse's wait, not on the program.
        silent = HelseError(
            f"The {policy.level.label} sandbox had stopped answering when the time limit came.", "Check your network."
        )
        return ending_of_error(outcome.lost or silent, policy)
    if outcome.cut is Cut.TIME:
        longer = max(round(outcome.limit_s * 5), 1)
        remedy = Remedy(f"Allow {format_duration(longer)}", {"timeout": longer})
        return _limit(Status.TIMED_OUT, f"Timed out: the limit is {format_duration(outcome.limit_s)}.", remedy)
    if outcome.cut is Cut.OUTPUT:
        remedy = Remedy(f"Allow {policy.max_output_mb * 4:,} MB of output", {"max_output": policy.max_output_mb * 4})
        return _limit(Status.LIMIT_EXCEEDED, f"The run exceeded the output limit of {policy.max_output_mb} MB.", remedy)
    if breach is Breach.MEMORY:
        return _out_of_memory(policy)
    if breach is Breach.DISK:
        return _limit(
            Status.LIMIT_EXCEEDED, f"The run exceeded the disk limit of {policy.disk_mb} MB.", _more_disk(policy)
        )
    if breach is Breach.PROCESSES:
        message = f"The run exceeded the limit of {policy.processes} processes and threads."
        return _limit(Status.LIMIT_EXCEEDED, message, _more_processes(policy))
    if outcome.exit is None:
        return ending_of_error(outcome.lost or HelseError("The sandbox stopped answering."), policy)
    code = outcome.exit.code
    if outcome.exit.signal:
        return Ending(Status.FAILED, f"Ended by {_signal_name(outcome.exit.signal)} after {took} (exit {code}).", code)
    return Ending(Status.FAILED if code else Status.OK, f"Exit {code} in {took}.", code)


def remedies_for_failure(plan: Plan, untrusted_stderr: str, connections: Iterable[Connection]) -> Iterator[Remedy]:
    """Guesses from what the program said and tried. A person always chooses whether to take one."""
    from helse_desktop.access.gateway.refusals import entry_to_allow

    policy, runtime, said = plan.policy, runtime_of(plan.script.language), untrusted_stderr[-8000:]
    hosts = [host for connection in connections if (host := entry_to_allow(connection))]
    for host in list(dict.fromkeys(hosts))[:_MAX_HOST_REMEDIES]:
        yield Remedy(f"Allow {host}", {"allow_host": [host]})
    package = runtime.missing_package(said)
    if package and package not in policy.packages and not runtime.is_own_module(plan, package):
        yield Remedy(f"Add the package {package}", {"with": [package]})
    if _CANNOT_FORK.search(said):
        yield _more_processes(policy)
    if policy.mount is Mount.READ_ONLY and "read-only file system" in said.lower():
        yield Remedy("Let it write to the copy", {"mount": Mount.REVIEW.value})


def _limit(status: Status, message: str, remedy: Remedy) -> Ending:
    return Ending(status, message, remedies=(remedy,))


def _out_of_memory(policy: Policy) -> Ending:
    remedy = Remedy(f"Allow {policy.memory_mb * 4:,} MB of memory", {"memory": policy.memory_mb * 4})
    return _limit(Status.OUT_OF_MEMORY, f"Out of memory: the limit is {policy.memory_mb} MB.", remedy)


def _more_disk(policy: Policy) -> Remedy:
    return Remedy(f"Allow {policy.disk_mb * 4:,} MB of disk", {"disk": policy.disk_mb * 4})


def _more_processes(policy: Policy) -> Remedy:
    return Remedy(f"Allow {policy.processes * 4:,} processes", {"processes": policy.processes * 4})


def _signal_name(number: int) -> str:
    return next((known.name for known in signal.Signals if known == number), f"signal {number}")
