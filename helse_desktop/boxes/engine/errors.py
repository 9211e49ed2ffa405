"""The SDK's failures, and those of the libraries under it, as errors that say what to do."""

from __future__ import annotations

import contextlib
import json
from collections.abc import Iterator

from helse_desktop.base.errors import HelseError, UnavailableError
from helse_desktop.base.text import printable

_MAX_REASON_CHARACTERS = 600


@contextlib.contextmanager
def engine_errors(doing: str = "do what was asked") -> Iterator[None]:
    """`doing` completes "Docker could not ...". The SDK's own error stays available as `__cause__`."""
    import http.client

    import docker.errors
    import requests
    import urllib3.exceptions

    try:
        yield
    except docker.errors.APIError as error:
        raise refusal(doing, str(error.explanation or error)) from error
    except docker.errors.DockerException as error:
        raise refusal(doing, str(error)) from error
    except (requests.RequestException, urllib3.exceptions.HTTPError, http.client.HTTPException) as error:
        raise lost_contact(doing) from error


def refusal(doing: str, untrusted_reason: str) -> HelseError:
    """The error for something that the engine refused, or failed at, for the reason that it gave."""
    if says_disk_is_full(untrusted_reason):
        return HelseError(
            f"Docker could not {doing}: its disk is full.",
            "Free some space with `helse image prune`; `docker system df` shows what else takes it up.",
        )
    reason = printable(" ".join(untrusted_reason.split()))[:_MAX_REASON_CHARACTERS].rstrip(".")
    return HelseError(f"Docker could not {doing}: {reason}.")


def reason_in(untrusted_body: bytes) -> str:
    """Why the engine refused a request, from the body of its answer."""
    try:
        return str(json.loads(untrusted_body)["message"])
    except (ValueError, KeyError, TypeError):
        return untrusted_body.decode(errors="replace").strip()


def lost_contact(doing: str) -> UnavailableError:
    return UnavailableError(
        f"Docker stopped answering, so it could not {doing}.", "Check that it is still running, and try again."
    )


def says_disk_is_full(untrusted_text: str) -> bool:
    signs = ("no space left on device", "disk quota exceeded", "have enough free space")
    return any(sign in untrusted_text.lower() for sign in signs)
