"""An S3-compatible bucket, reached through obstore."""

from __future__ import annotations

import asyncio
import contextlib
import os
import re
import threading
from collections.abc import Awaitable, Callable, Iterator
from datetime import timedelta
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from helse_desktop.base.errors import ConflictError, InputError, UnavailableError
from helse_desktop.base.text import printable
from helse_desktop.base.threads import AbandonedError
from helse_desktop.files.workspaces.storages import Storage

if TYPE_CHECKING:
    from obstore.store import S3Credential, S3Store

T = TypeVar("T")

_KEYS = re.compile(r"([!-9;-~]+):([!-9;-~]+)(?::([!-~]+))?")
_S3_CODE = re.compile(r"<Code>(\w{1,60})</Code>")
_DELETED_AT_ONCE = 500
_PATIENCE_S, _UPLOAD_PATIENCE_S = 20, 600


class OvertakenError(ConflictError):
    """Someone else wrote the object since we read it."""


def checked_keys(typed: str) -> str:
    """The form in which keys are kept, from the id and the key with a colon, a comma or a line between them."""
    keys = ":".join(re.split(r"\s*[:,]\s*|\s+", typed.strip()[:16384]))
    if not _KEYS.fullmatch(keys):
        raise InputError("A bucket needs an access key ID and a secret access key.", "Give them as ID:KEY.")
    return keys


class Bucket:
    """Paths are relative to the storage's folder. Every method blocks. `cancel` ends a read or a write half-way."""

    def __init__(self, storage: Storage, keys: str, cancel: threading.Event | None = None) -> None:
        from obstore.store import S3Store

        if not (found := _KEYS.fullmatch(keys.strip())):
            raise InputError(
                f"The secret {storage.secret} does not hold the keys of a bucket.",
                "Its value must be ACCESS_KEY_ID:SECRET_ACCESS_KEY.",
            )
        self.storage = storage
        self._cancel = cancel
        credential: S3Credential = {
            "access_key_id": found[1],
            "secret_access_key": found[2],
            "token": found[3],
            "expires_at": None,
        }
        # Whatever is left out here, the library would take from AWS_* variables or ask a cloud's metadata server.
        config: Any = {
            "endpoint": storage.endpoint,
            "aws_endpoint_url_s3": storage.endpoint,
            "region": storage.region,
            "conditional_put": "etag",
            "s3_express": False,
            "skip_signature": False,
            "virtual_hosted_style_request": False,
        }

        def connect(patience_s: int) -> S3Store:
            return S3Store(
                storage.bucket,
                prefix=storage.prefix or None,
                config=config,
                credential_provider=lambda: credential,
                client_options={
                    "allow_http": storage.endpoint.startswith("http://"),
                    "connect_timeout": timedelta(seconds=4),
                    "read_timeout": timedelta(seconds=patience_s),
                    "timeout": timedelta(hours=6),
                },
                retry_config={"max_retries": 2, "retry_timeout": timedelta(seconds=6)},
            )

        self._connect = connect
        with self._errors():
            self._store = connect(_PATIENCE_S)

    @cached_property
    def _patient_store(self) -> S3Store:
        """The wait for an answer includes the time that a request takes to send."""
        return self._connect(_UPLOAD_PATIENCE_S)

    def read(self, path: str, max_bytes: int) -> tuple[bytes, str] | None:
        """The object and its tag, or None if there is none."""
        with self._errors():
            try:
                answer = self._wait_for(lambda: self._store.get_async(path))
            except FileNotFoundError as error:
                if "NoSuchBucket" in str(error):
                    raise
                return None
            if answer.meta["size"] > max_bytes:
                raise UnavailableError(f"{self.storage.url}/{path} is too large to be one of Helse's.")
            tag = answer.meta["e_tag"] or ""
            return answer.bytes().to_bytes(), tag

    def chunks(self, path: str) -> Iterator[bytes]:
        with self._errors():
            for chunk in self._store.get(path).stream(min_chunk_size=1 << 20):
                yield bytes(chunk)

    def put(self, path: str, source: Path | bytes) -> None:
        with self._errors():
            self._wait_for(lambda: self._patient_store.put_async(path, source, max_concurrency=2))

    def replace(self, path: str, data: bytes, tag: str | None) -> str:
        """Write only if the object still has `tag`, or with None, if there is none. Returns the new tag."""
        from obstore.exceptions import AlreadyExistsError, PreconditionError

        with self._errors():
            try:
                mode: Any = {"e_tag": tag} if tag else "create"
                return self._wait_for(lambda: self._store.put_async(path, data, mode=mode))["e_tag"] or ""
            except (AlreadyExistsError, PreconditionError) as error:
                raise OvertakenError("Another machine wrote to the bucket at the same moment.", "Try again.") from error

    def folders(self) -> list[str]:
        with self._errors():
            return [path.rpartition("/")[2] for path in self._store.list_with_delimiter()["common_prefixes"]]

    def delete(self, path: str) -> None:
        with self._errors(), contextlib.suppress(FileNotFoundError):
            self._store.delete(path)

    def delete_folder(self, folder: str) -> None:
        with self._errors():
            for batch in self._store.list(folder, chunk_size=_DELETED_AT_ONCE):
                self._store.delete([item["path"] for item in batch])

    def check(self) -> None:
        """Raises unless it can be written, and really refuses a write whose condition fails."""
        path, ignored = f".helse-check-{os.urandom(8).hex()}", False
        first = self.replace(path, b"1", None)
        try:
            self.replace(path, b"2", first)
            for stale in (first, None):
                with contextlib.suppress(OvertakenError):
                    self.replace(path, b"3", stale)
                    ignored = True
        finally:
            self.delete(path)
        if ignored:
            raise UnavailableError(
                f"{self.storage.endpoint} ignores conditional writes, so two machines could overwrite each other.",
                "Use a server that supports If-Match and If-None-Match.",
            )

    def _wait_for(self, request: Callable[[], Awaitable[T]]) -> T:
        """Only the library's asynchronous calls can be given up."""

        async def wait() -> T:
            answer = asyncio.ensure_future(request())
            while not (await asyncio.wait([answer], timeout=0.05))[0]:
                if self._cancel and self._cancel.is_set():
                    answer.cancel()
                    await asyncio.sleep(0)  # The library hears of it in a callback.
                    raise AbandonedError
            return answer.result()

        return asyncio.run(wait())

    @contextlib.contextmanager
    def _errors(self) -> Iterator[None]:
        from obstore.exceptions import BaseError, PermissionDeniedError, UnauthenticatedError

        storage = self.storage
        try:
            yield
        except (BaseError, FileNotFoundError) as error:
            code = found[1] if (found := _S3_CODE.search(str(error))) else ""
            if code == "NoSuchBucket":
                problem, fix = f"There is no bucket {storage.bucket} at {storage.endpoint}.", "Create it there first."
            elif isinstance(error, FileNotFoundError):
                problem, fix = f"A file is missing from {storage.url}.", "Another machine may be deleting it."
            elif isinstance(error, PermissionDeniedError | UnauthenticatedError) or "403 Forbidden" in str(error):
                problem = f"The bucket {storage.bucket} refused the keys ({code or 'access denied'})."
                fix = f"Check them (the secret {storage.secret}), their permissions and the region."
            else:
                reason = code or _reason(str(error))
                problem = f"The bucket {storage.bucket} at {storage.endpoint} cannot be reached ({reason})."
                fix = "Check the network, the endpoint and the region."
            raise UnavailableError(problem, fix) from error


def _reason(untrusted_text: str) -> str:
    text = untrusted_text.lower()
    for sign, words in (
        ("refused", "the connection was refused"),
        ("dns error", "its name was not found"),
        ("certificate", "its certificate is not trusted"),
        ("timedout", "it did not answer in time"),
        ("error sending request", "the connection was lost"),
        ("body", "the connection was lost"),
    ):
        if sign in text:
            return words
    return printable(untrusted_text.partition("\n")[0][-160:])
