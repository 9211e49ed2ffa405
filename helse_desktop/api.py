"""The Python API: a thin, blocking layer on the service. Keyword arguments are named after the options."""

from __future__ import annotations

import asyncio
import logging
import os
from collections.abc import Awaitable, Callable, Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeVar

from helse_desktop.base.errors import InputError
from helse_desktop.model.agent_steps import Question
from helse_desktop.model.answers import Choices
from helse_desktop.model.findings import Audit
from helse_desktop.model.results import Origin, RunResult
from helse_desktop.service.core import Service
from helse_desktop.service.exports.listing import RunFilter
from helse_desktop.service.exports.runs import Approval, ApprovalNeededError, Request, Run, Unasked, command_line
from helse_desktop.service.exports.settings import RUN_OPTIONS

T = TypeVar("T")
PathLike = str | os.PathLike[str]
Options = dict[str, Any]  # Which there are, and what each takes, comes from the table of options.

# `packages` and `with_` stand for `--with`, which Python keeps for itself.
_KEYWORDS = {*RUN_OPTIONS, "workspace", "packages", "with_", "no_validation"} - {"with"}


def audit(
    code: str,
    *,
    project: PathLike | None = None,
    after: str | None = None,
    save: Mapping[int, PathLike] | None = None,
    skip: Iterable[int] = (),
    then: str | None = None,
    **options: Any,
) -> Audit:
    """Say what `code` will do, without running it. The arguments are as for `run`."""
    start, choices = _reference(after), _choices(save, skip, then)
    return _call(
        lambda service: service.audit(replace(_request(service, code, project, options), after=start, choices=choices))
    )


def run(
    code: str,
    *,
    project: PathLike | None = None,
    args: PathLike | Iterable[PathLike | float] = (),
    stdin: str | bytes = b"",
    after: str | None = None,
    trust_project: bool = False,
    requirements: bool = False,
    artifacts: PathLike | None = None,
    apply: bool = False,
    ask: Callable[[Question], bool] | None = None,
    save: Mapping[int, PathLike] | None = None,
    skip: Iterable[int] = (),
    then: str | None = None,
    **options: Any,
) -> RunResult:
    """Run `code` on a copy of `project`, the current folder by default. Calling this is the approval.

    With `after`, a run's id or "last", it starts from that run's pending changes.

    `code` may be a chat answer, whose files and patches become a step first. `save` gives blocks their paths by
    number, `skip` leaves blocks out, and `then` is the command to run on top.

    With `ask`, calling is no approval: `ask` gets what there is to weigh, and again if that changes before the start.

    However the run ends, that is a result. HelseError means that no run could be made of the arguments, or that
    `apply` met a conflict.
    """
    arguments = tuple(map(_argument, [args] if isinstance(args, str | os.PathLike) else args))
    flags = {"after": _reference(after), "trust_project": trust_project, "requirements": requirements, "apply": apply}
    choices = _choices(save, skip, then)

    def request_of(service: Service) -> Request:
        return replace(_request(service, code, project, options), args=arguments, choices=choices)

    return _run_to_end(request_of, flags, stdin, artifacts, ask)


def run_command(
    command: str | Iterable[PathLike | float],
    *,
    project: PathLike | None = None,
    stdin: str | bytes = b"",
    after: str | None = None,
    trust_project: bool = False,
    requirements: bool = False,
    artifacts: PathLike | None = None,
    apply: bool = False,
    ask: Callable[[Question], bool] | None = None,
    **options: Any,
) -> RunResult:
    """Run a command as `helse exec` does: a list of words, or one line for Bash. The rest is as for `run`.

    It starts in the current folder, and its project is by default the repository that this is in.
    """
    if "language" in options:
        raise TypeError("A command has no language")
    line = command if isinstance(command, str) else command_line([_argument(word) for word in command])
    if not line.strip():
        raise InputError("The command is empty.", 'Give one, as in run_command(["pytest", "-q"]).')
    flags = {"after": _reference(after), "trust_project": trust_project, "requirements": requirements, "apply": apply}

    def request_of(service: Service) -> Request:
        asked, here = _request(service, line, project, options), Path.cwd()
        folder = service.enclosing_project(here) if project is None else asked.project
        return replace(asked, project=folder, here=here, is_command=True, project_is_default=False)

    return _run_to_end(request_of, flags, stdin, artifacts, ask)


def history(
    *, project: PathLike | None = None, all: bool = False, search: str = "", limit: int | None = 100
) -> list[RunResult]:
    """The runs of `project`, or with `all` of every project, newest first."""

    async def work(service: Service) -> list[RunResult]:
        wanted = replace(RunFilter() if all else RunFilter.of_project(_project(service, project)), search=search)
        return [await service.history.get(summary.id) for summary in await service.history.list(wanted, limit=limit)]

    return _call(work)


def apply(
    run_id: str,
    paths: Iterable[PathLike] | None = None,
    *,
    on_conflict: str | None = None,
    branch: str | None = None,
    commit: str | None = None,
    test: bool | str = False,
) -> RunResult:
    """Write a run's changes, or those under `paths`, to its project. On ConflictError, nothing was written.

    With `test`, a command or True for the project's, write them only if that passes on them; else raise HelseError.
    With `branch`, put the run's commits on that new branch instead, up to `commit` if it is given.
    """
    from helse_desktop.service.exports.reviews import Resolution
    from helse_desktop.service.trials import require_pass

    if on_conflict not in (None, *Resolution):
        raise InputError(f"on_conflict cannot be {on_conflict!r}.", f"It is one of {', '.join(Resolution)}.")
    if branch is not None and (paths is not None or on_conflict or test):
        raise InputError("A branch takes whole commits and writes no file.", "Give it no paths, on_conflict or test.")
    if branch is None and commit is not None:
        raise InputError("A commit can be named only for a branch.")
    if isinstance(paths, str | os.PathLike):
        paths = [paths]
    chosen = None if paths is None else [os.fspath(path) for path in paths]

    async def work(service: Service) -> RunResult:
        found = await service.steps.to_review(run_id, await _identify(service, run_id))
        if branch is None:
            resolution = Resolution(on_conflict) if on_conflict else None
            if test:
                command = None if test is True else test
                request = await service.trials.request(found, command, chosen, on_conflict=resolution)
                (live := await _start(service, replace(request, origin=Origin.PYTHON), None)).close_stdin()
                require_pass(await live.wait())
            return await service.reviews.apply(found, chosen, on_conflict=resolution)
        made, result = await service.branches.create(found, branch, commit), await service.history.get(found)
        return replace(result, notices=(*result.notices, f"{made.summary} {made.detail}"))

    return _call(work)


def undo(run_id: str) -> RunResult:
    """Put back, byte for byte, what applying a run replaced."""

    async def work(service: Service) -> RunResult:
        return await service.reviews.undo(await service.steps.to_undo(run_id, await _identify(service, run_id)))

    return _call(work)


def diff(run_id: str, paths: Iterable[PathLike] | None = None) -> str:
    """A run's changes, or those under `paths`, as a patch that `git apply` accepts."""
    listed = [paths] if isinstance(paths, str | os.PathLike) else paths
    chosen = None if listed is None else [os.fspath(path) for path in listed]

    async def work(service: Service) -> bytes:
        return await service.reviews.patch(
            await service.steps.to_review(run_id, await _identify(service, run_id)), chosen
        )

    return _call(work).decode("utf-8", "surrogateescape")


def rewind(run_id: str) -> RunResult:
    """Make that step the pending one. The steps after it are discarded, and `undo` brings one back."""

    async def work(service: Service) -> RunResult:
        return await service.steps.rewind(await _identify(service, run_id))

    return _call(work)


def _run_to_end(
    request_of: Callable[[Service], Request],
    flags: Mapping[str, Any],
    stdin: str | bytes,
    artifacts: PathLike | None,
    ask: Callable[[Question], bool] | None,
) -> RunResult:
    if (folder := None if artifacts is None else Path(artifacts).expanduser()) is not None:
        from helse_desktop.service.exports.outputs import check_destination

        check_destination(folder)

    async def work(service: Service) -> RunResult:
        live = await _start(service, replace(request_of(service), artifacts=folder, **flags), ask)
        await live.write(stdin.encode() if isinstance(stdin, str) else stdin)
        live.close_stdin()
        result = await live.wait()
        if problem := live.finished.problem:
            raise problem
        return result

    return _call(work)


async def _start(service: Service, request: Request, ask: Callable[[Question], bool] | None) -> Run:
    approval = Approval(Unasked.NONE if ask else Unasked.ALL)
    while True:
        try:
            return await service.start(request, approval)
        except ApprovalNeededError as needed:
            agrees = ask and ask(needed.plan.question)
            approval = approval.of(needed.plan) if agrees else approval.denied("The run was not approved.")


def _choices(save: Mapping[int, PathLike] | None, skip: Iterable[int], then: str | None) -> Choices:
    paths = dict.fromkeys(skip, "") | {number: os.fspath(path) for number, path in (save or {}).items()}
    if not all(isinstance(number, int) for number in paths) or not isinstance(then, str | None):
        raise TypeError("save and skip take the numbers of blocks, and then takes a command as a str")
    return Choices(paths, then)


def _argument(given: PathLike | float) -> str:
    return str(given) if isinstance(given, int | float) else os.fsdecode(given)


def _project(service: Service, project: PathLike | None) -> Path | None:
    return service.default_project(Path.cwd()) if project is None else Path(project).expanduser().resolve()


def _reference(given: str | None) -> str | None:
    if not isinstance(given, str | None):
        raise TypeError(f"A run is named by a str, such as a result's id, not by a {type(given).__name__}")
    return given


async def _identify(service: Service, reference: str) -> str:
    if not isinstance(reference, str):
        raise TypeError(f"run_id must be a str, such as a result's id, not {type(reference).__name__}")
    return (await service.history.summary(reference, _project(service, None))).id


def _request(service: Service, code: str, project: PathLike | None, options: Options) -> Request:
    if unknown := options.keys() - _KEYWORDS:
        raise TypeError(f"There is no option named {', '.join(sorted(unknown))}")
    if not isinstance(code, str):
        raise TypeError(f"code must be the script's text as a str, not {type(code).__name__}")
    if {"packages", "with_"} <= options.keys() or {"validation", "no_validation"} <= options.keys():
        raise TypeError("An option is given under both of its names")
    named = {"with" if name in ("packages", "with_") else name: value for name, value in options.items()}
    if isinstance(cwd := named.get("cwd"), os.PathLike):
        named["cwd"] = os.fspath(cwd)
    if read := named.get("read"):
        paths = read if isinstance(read, list | tuple) else [read]
        named["read"] = [os.fspath(path) if isinstance(path, os.PathLike) else path for path in paths]
    if named.pop("no_validation", False):
        named["validation"] = False
    if named.pop("workspace", None) is not None and (project is not None or "mount" in options):
        raise InputError("A workspace takes the place of a project and a mount.", "Give one or the other.")
    folder = _project(service, project)
    asked = Request(code, project=folder, options=named, origin=Origin.PYTHON, workspace=options.get("workspace"))
    return replace(asked, project_is_default=project is None)


def _call(work: Callable[[Service], Awaitable[T]]) -> T:
    async def session() -> T:
        async with Service(on_notice=logging.getLogger("helse_desktop").warning) as service:
            return await work(service)

    try:
        asyncio.get_running_loop()
    except RuntimeError:
        pass
    else:
        with ThreadPoolExecutor(1) as thread:  # A notebook already has a loop running in this one.
            return thread.submit(asyncio.run, session()).result()
    return asyncio.run(session())
