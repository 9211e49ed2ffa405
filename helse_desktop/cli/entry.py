"""The process of `helse`: what is done before the commands are loaded, and after they have ended.

Most commands do little more than import modules, so this one imports nothing that it can do without.
"""

from __future__ import annotations

import atexit
import contextlib
import gc
import os
import sys

from helse_desktop.base.direct_imports import import_directly

_RUNS_CODE = ("run", "exec", "rerun")


def main() -> None:
    exit_code: list[int] = []
    atexit.register(_leave, exit_code)  # It is the first, and so is called after all others.
    try:
        with contextlib.ExitStack() as last:
            exit_code.append(_load_and_carry_out(last))
    except KeyboardInterrupt:
        if not exit_code:
            from helse_desktop.cli.main import report_stop

            exit_code.append(report_stop(sys.argv[1:]))
    sys.exit(exit_code[0])


def _load_and_carry_out(last: contextlib.ExitStack) -> int:
    command = sys.argv[1] if sys.argv[1:] else ""
    # Loading makes no garbage worth looking for, and a run makes fewer objects than this. Other commands may last.
    gc.set_threshold(200_000 if command in _RUNS_CODE else 50_000)
    _fill_closed_streams()
    import_directly()

    from helse_desktop.base.compile_cache import keep_what_imports_compile

    keep_what_imports_compile(command if command in (*_RUNS_CODE, "mcp") else "main")
    if command in _RUNS_CODE and "--help" not in sys.argv:
        from helse_desktop.service.exports.head_start import HEAD_START

        last.callback(HEAD_START.end)
        HEAD_START.begin(os.environ)

    from helse_desktop.cli.main import carry_out

    return carry_out(sys.argv[1:])


def _leave(exit_code: list[int]) -> None:
    """All threads have ended and all is stored. Python would now take every module apart, only to free its memory."""
    if exit_code:
        try:
            sys.stdout.flush()
            sys.stderr.flush()
        finally:
            os._exit(exit_code[0])


def _fill_closed_streams() -> None:
    """After `>&-`, the next file that Helse opened would take that number, and get the program's output."""
    for name, mode in (("stdin", "r"), ("stdout", "w"), ("stderr", "w")):
        if getattr(sys, name) is None:
            setattr(sys, name, open(os.devnull, mode, encoding="utf-8"))  # noqa: SIM115
