"""The SDK's errors, and those of the libraries that leak through it, in Helse's words."""

from __future__ import annotations

import asyncio
import contextlib
import re
from collections.abc import Iterator

from helse_desktop.access.credentials.patterns import redact_patterns
from helse_desktop.base.errors import HelseError, InputError, UnavailableError
from helse_desktop.base.text import printable
from helse_desktop.boxes.base import BoxLostError

HOW_TO_SET_A_KEY = "Enter one under Settings > E2B, or with `helse e2b key set`, or set E2B_API_KEY."

_STATUS = re.compile(r"\A(\d{3}): ")
_SDK_PREFACE = re.compile(r"\A\d{3}: (?:(?:Rate limit exceeded|Service temporarily|Unauthorized)[^.]*\.(?: - )?)?")


class WrongKeyError(UnavailableError):
    pass


class RateLimitError(UnavailableError):
    """Too many requests in a short time."""


class PlanLimitError(UnavailableError):
    """As many sandboxes are running as the account may have."""


class UncertainError(UnavailableError):
    """The request may have been carried out, although no good answer came."""


class NotFoundError(InputError):
    pass


@contextlib.contextmanager
def heeding_cancellation() -> Iterator[None]:
    """The SDK's transport uses `asyncio.wait_for`, which before Python 3.12 can swallow one (python/cpython#86296)."""
    try:
        task = asyncio.current_task()
    except RuntimeError:
        task = None  # a worker thread
    before = task.cancelling() if task else 0
    try:
        yield
    finally:
        if task and task.cancelling() > before:
            raise asyncio.CancelledError


@contextlib.contextmanager
def e2b_errors(doing: str) -> Iterator[None]:
    """`doing` completes "E2B could not ...". The SDK's errors have no common base, and some are a bare Exception."""
    try:
        with heeding_cancellation():
            yield
    except HelseError:
        raise
    except Exception as error:
        raise explain(error, doing) from error


def explain(error: Exception, doing: str) -> HelseError:
    import e2b
    import httpx

    said = quote(_SDK_PREFACE.sub("", str(error)))
    in_text = _STATUS.match(str(error))
    status = getattr(error, "status_code", None) or (int(in_text[1]) if in_text else 0)
    if isinstance(error, e2b.AuthenticationException):
        return WrongKeyError("E2B did not accept the key.", "Copy it again from E2B's dashboard. " + HOW_TO_SET_A_KEY)
    if status == 429 and "concurrent" in said.lower():
        return PlanLimitError(
            f"Your E2B plan allows no more at once ({said}).",
            "Wait for one to end, or see what is running with `helse e2b list`.",
        )
    if status == 429:
        return RateLimitError("E2B's rate limit was reached.", "Wait a moment, and try again.")
    if status in (402, 403):
        return UnavailableError(f"Your E2B account may not {doing} ({said}).", "Check its plan and billing.")
    if status == 404:
        return NotFoundError(f"E2B could not {doing} ({said}).")
    # An error page that is not JSON fails in the SDK's parser, before its status is looked at.
    if status >= 500 or isinstance(error, ValueError | KeyError):
        what = f"HTTP {status}" if status else "an answer that makes no sense"
        return UncertainError(f"E2B has a fault of its own ({what}), and could not {doing}.", "Try again later.")
    if isinstance(error, httpx.ConnectError | httpx.ConnectTimeout | ConnectionError):
        return UnavailableError(
            f"There is no connection to E2B ({said or 'no answer'}).",
            "Check your network and proxy, or choose a local level.",
        )
    if isinstance(error, httpx.TransportError | TimeoutError):
        return UncertainError(f"E2B did not answer when asked to {doing}.", "Check your network, and try again.")
    return HelseError(f"E2B could not {doing}: {said or type(error).__name__}.")


def why_cut_off(error: Exception) -> BoxLostError:
    """For a failed call into a running sandbox. The SDK files both of these causes under timeouts."""
    import e2b

    return sandbox_gone() if isinstance(error, e2b.SandboxNotRunningException) else stream_lost()


def sandbox_gone() -> BoxLostError:
    return BoxLostError(
        "The E2B sandbox died, and the files that the run wrote are lost with it.",
        "It was killed from outside, expired while this machine was asleep or offline, or reached the longest life "
        "that your plan allows. Run it again.",
    )


def stream_lost() -> BoxLostError:
    return BoxLostError(
        "The connection to the E2B sandbox was lost, and with it the files that the run wrote.",
        "Check your network, and run it again.",
    )


def quote(untrusted_text: str) -> str:
    return printable(redact_patterns(" ".join(untrusted_text[:2000].split()))[:300]).rstrip(".")
