"""Finds out whether this machine's Python works in an image, by starting it there. The answer is kept.

The box is closed, and has neither the project nor its packages: only the interpreter runs, before any approval.
"""

from __future__ import annotations

import asyncio
import contextlib
import json
import os
import platform
import tempfile
from dataclasses import asdict, dataclass, replace
from pathlib import Path

from helse_desktop.base.disk import write_atomically
from helse_desktop.base.errors import HelseError
from helse_desktop.base.threads import uncancellable
from helse_desktop.boxes.base import Backend, Box, BoxSpec, Command, Folder
from helse_desktop.boxes.packages.cache import key_of
from helse_desktop.boxes.python.need import EnvironmentNeed
from helse_desktop.model.events import Stream
from helse_desktop.model.policy import Policy

_TIME_LIMIT_S = 60
# These modules load the system's libraries. One that this Python was built without is missing outside the box too.
_DESCRIBE = """
import encodings.idna, os, sys, sysconfig
for name in "_bz2 _ctypes _curses _decimal _hashlib _lzma _sqlite3 _ssl _uuid pyexpat readline zlib".split():
    try:
        __import__(name) if sys.argv[1:] else None
    except ModuleNotFoundError:
        pass
threads = "t" if "t" in sys.abiflags else ""
print("%d.%d%s" % (*sys.version_info[:2], threads), os.uname().machine, sysconfig.get_config_var("EXT_SUFFIX"))
"""


@dataclass(frozen=True)
class Trial:
    image_version: str  # of the image's own Python
    runs_our_programs: bool  # the image has this machine's processor, and glibc
    shares_files: bool  # the box works on our folders, and not on copies that were sent to it
    interpreter_works: bool


async def try_interpreter(
    need: EnvironmentNeed, backend: Backend, policy: Policy, image_id: str, home: Path, cache: Path
) -> Trial:
    built = need.interpreter and need.interpreter.stat().st_mtime_ns
    identity = (image_id, policy.runtime, str(home), str(need.interpreter), built, need.environment.version)
    record = cache / "python-trials" / key_of(*identity, list(need.mounts))
    with contextlib.suppress(OSError, ValueError, TypeError):
        return Trial(**json.loads(record.read_bytes()))
    record.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=record.parent) as scratch:
        (empty := Path(scratch, "empty")).mkdir()
        empty.chmod(0o777)  # A container's user is not ours. The folder above keeps everyone else out.
        closed = Policy(level=policy.level, image=policy.image, runtime=policy.runtime)
        spec = BoxSpec(os.urandom(6).hex(), closed, Folder(empty), image=image_id, user_home=home)
        trial = await _try(backend, spec, None, "")
        if need.interpreter and trial.runs_our_programs and trial.shares_files:
            with contextlib.suppress(HelseError):  # The box itself may not start with these mounts.
                shown = await _try(
                    backend, replace(spec, mounts=need.mounts), need.interpreter, need.environment.version
                )
                trial = replace(trial, interpreter_works=shown.interpreter_works and shown.shares_files)
    await asyncio.to_thread(write_atomically, record, json.dumps(asdict(trial)).encode())
    return trial


async def _try(backend: Backend, spec: BoxSpec, interpreter: Path | None, wanted_version: str) -> Trial:
    box = await backend.open(spec, lambda _: None)
    try:
        program = [str(interpreter), "libraries"] if interpreter else [box.tools.get("python3", "python3")]
        version, machine, suffix = await _describe(box, *program)
    finally:
        await uncancellable(box.close())
    is_alike = machine == platform.machine() and "cpython" in suffix and "gnu" in suffix
    return Trial(version, is_alike, not box.transfers, bool(version) and version == wanted_version)


async def _describe(box: Box, python: str, *arguments: str) -> list[str]:
    """Its version, its processor and the ending of its compiled modules. Each is empty if it does not start."""
    argv = ["/bin/sh", "-c", 'exec "$@"', "sh", python, "-I", "-S", "-c", _DESCRIBE, *arguments]
    process = await box.spawn(Command(argv, timeout_s=_TIME_LIMIT_S))
    process.close_stdin()
    untrusted_answer = b""
    async for item in process.output():
        if isinstance(item, tuple) and item[0] is Stream.STDOUT:
            untrusted_answer = (untrusted_answer + item[1])[:200]
    words = untrusted_answer.decode(errors="replace").split()
    return words if (await process.wait()).code == 0 and len(words) == 3 else ["", "", ""]
