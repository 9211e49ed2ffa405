"""Pulling an image from a registry, with progress by layer."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from helse_desktop.base.errors import HelseError, InputError, UnavailableError
from helse_desktop.base.text import count, format_size, printable
from helse_desktop.boxes.engine.discovery import Engine
from helse_desktop.boxes.engine.errors import engine_errors, refusal, says_disk_is_full
from helse_desktop.boxes.images.jobs import Job
from helse_desktop.model.events import Progress

_STEPS_PER_LAYER = 1000
_DOWNLOAD_SHARE = 0.7  # of a layer's progress; unpacking it is the rest
_SHARE_DONE = {"Download complete": _DOWNLOAD_SHARE, "Pull complete": 1.0, "Already exists": 1.0}
_LAYER_STATES = ("Pulling fs layer", "Waiting", "Downloading", "Verifying Checksum", "Extracting", *_SHARE_DONE)


class PullProgress:
    """Sums the engine's reports on single layers. Their sizes are unknown at first, so each counts the same."""

    def __init__(self, name: str) -> None:
        self._name = name
        self._shares: dict[str, float] = {}
        self._received_bytes: dict[str, int] = {}

    def update(self, message: Mapping[str, Any]) -> Progress | None:
        layer, state = message.get("id"), message.get("status")
        if not layer or state not in _LAYER_STATES:
            return None
        detail = message.get("progressDetail") or {}
        part = min(1, detail.get("current", 0) / detail["total"]) if detail.get("total", 0) > 0 else 0
        share = _SHARE_DONE.get(state, 0)
        if state == "Downloading":
            share = part * _DOWNLOAD_SHARE
            self._received_bytes[layer] = detail.get("current", 0)
        elif state == "Extracting":
            share = _DOWNLOAD_SHARE + part * (0.99 - _DOWNLOAD_SHARE)
        self._shares[layer] = max(share, self._shares.get(layer, 0))
        finished = sum(share == 1 for share in self._shares.values())
        label = f"Pulling {self._name}: {finished} of {count(len(self._shares), 'layer')}"
        if received := sum(self._received_bytes.values()):
            label += f", {format_size(received)}"
        return Progress(
            label, round(sum(self._shares.values()) * _STEPS_PER_LAYER), len(self._shares) * _STEPS_PER_LAYER
        )


def pull(engine: Engine, name: str, job: Job) -> None:
    import docker.errors

    progress = PullProgress(name)
    job.emit(Progress(f"Pulling {name}"))
    with engine.new_client() as client, job.interruptible(client.interrupt), engine_errors(f"pull {name}"):
        try:
            for message in client.pull(name, stream=True, decode=True, auth_config=client.login_for(name)):
                if reason := message.get("error") or (message.get("errorDetail") or {}).get("message"):
                    raise explain_pull_failure(name, str(reason))
                if not message.get("progressDetail"):
                    job.log(f"{message.get('id', '')} {message.get('status', '')}".strip() + "\n")
                if update := progress.update(message):
                    job.emit(update)
        except docker.errors.APIError as error:
            raise explain_pull_failure(name, str(error.explanation)) from error


def explain_pull_failure(name: str, untrusted_reason: str) -> HelseError:
    name = printable(name)
    plain = refusal(f"pull {name}", untrusted_reason)

    def says(*signs: str) -> bool:
        return any(sign in untrusted_reason.lower() for sign in signs)

    if says_disk_is_full(untrusted_reason):
        return plain
    if says("no matching manifest", "no match for platform"):
        return InputError(f"The image {name} is not made for this machine's processor.", "Choose another image.")
    if says("toomanyrequests", "rate limit"):
        return UnavailableError(f"The registry of {name} limits pulls.", "Wait a while, or run `docker login`.")
    if says("manifest unknown", "not found", "does not exist", "name unknown"):
        return InputError(
            f"There is no image {name}, here or in its registry.",
            "Check its name and tag. If it is private, run `docker login` first.",
        )
    if says("unauthorized", "denied", "no basic auth", "authentication required"):
        return UnavailableError(f"The registry will not hand out {name}.", "Run `docker login` for it, and try again.")
    if says("dial tcp", "no such host", "timeout", "connection refused", "x509", "http response to https"):
        return UnavailableError(plain.problem, "Check the registry's name, and that Docker can reach it.")
    if says("verification failed", "unexpected eof", "invalid tar", "gzip: invalid", "unknown blob", "digest mismatch"):
        return HelseError(
            f"The image {name} arrived damaged, so it was not kept.", "Try again, or ask its owner to push it again."
        )
    return plain
