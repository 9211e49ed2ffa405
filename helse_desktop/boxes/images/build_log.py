"""Following a builder's log: which step it is on, and what to say when it fails."""

from __future__ import annotations

import re
from collections import deque

from helse_desktop.base.errors import HelseError
from helse_desktop.base.terminal.codes import without_escapes
from helse_desktop.base.text import printable
from helse_desktop.boxes.engine.errors import refusal, says_disk_is_full
from helse_desktop.boxes.images.dockerfile import Dockerfile, DockerfileError, Instruction
from helse_desktop.boxes.images.jobs import Job
from helse_desktop.boxes.images.pulling import explain_pull_failure
from helse_desktop.model.events import Progress

_CLASSIC_STEP = re.compile(r"(?i:step) (\d+)/\d+ ?: (\w+)")
_CLASSIC_LAYER = re.compile(r" ---> ([0-9a-f]{12})")
_BUILDKIT_STEP = re.compile(r"#(\d+) \[[^\]]*?\d+/\d+\] (.*)")
_BUILDKIT_ERROR = re.compile(r"#(\d+) ERROR:? (.*)")
_BUILDKIT_PREFIX = re.compile(r"^#\d+ (?:\d+\.\d+ )?")
_NAMED_LINE = re.compile(r"(?:parse error (?:on )?line |Dockerfile:)(\d+)")
_EXIT_CODE = re.compile(r"(?:non-zero code|exit code|exit status):? (\d+)")
_COMPLAINT = re.compile(r"^(?:E: |ERROR|error|fatal|npm (?:ERR|error))|not found$|\w*Error: ")
_NO_NETWORK = re.compile(r"failure (?:resolving|in name resolution)|could not resolve|network is unreachable", re.I)
# Podman's words for a container that it could not start. It then reports an exit status all the same.
_NEVER_STARTED = re.compile(r"error running container|did not get container (?:create|start) message")
_CANNOT_START = re.compile(r"executable file.*not found|exec:? .*no such file|unable to find user|unknown user", re.I)
_GO_STRUCT = re.compile(r"\s*&\w+\.\w+\{.*", re.DOTALL)
_MAX_LINE_CHARACTERS = 2000


class BuildLog:
    def __init__(self, dockerfile: Dockerfile, job: Job) -> None:
        self.layers: list[str] = []  # the unnamed images that the classic builder made, one for each step
        self._dockerfile = dockerfile
        self._job = job
        self._unfinished_line = ""
        self._tail: deque[str] = deque(maxlen=40)
        self._steps_seen = 0
        self._step: Instruction | None = None
        self._makes_layer = False
        self._vertices: dict[str, Instruction | None] = {}
        self._failure = ""

    def write(self, untrusted_text: str) -> None:
        text = without_escapes(untrusted_text)
        *lines, unfinished = (self._unfinished_line + text).split("\n")
        self._unfinished_line = unfinished[-_MAX_LINE_CHARACTERS:]
        self._job.log(text)
        for line in lines:
            self._read(line[:_MAX_LINE_CHARACTERS])

    def _read(self, line: str) -> None:
        steps = self._dockerfile.instructions
        if (step := _CLASSIC_STEP.search(line)) and int(step[1]) == self._steps_seen + 1:
            self._begin(steps[self._steps_seen] if self._steps_seen < len(steps) else None)
            self._makes_layer = step[2].upper() != "FROM"
        elif line.strip() == "---> Using cache":
            self._makes_layer = False
        elif layer := _CLASSIC_LAYER.fullmatch(line):
            self.layers += [layer[1]] if self._makes_layer else []
        elif vertex := _BUILDKIT_STEP.match(line):
            if vertex[1] not in self._vertices:
                self._vertices[vertex[1]] = self._step_named(vertex[2])
                self._begin(self._vertices[vertex[1]])
        elif (failed := _BUILDKIT_ERROR.match(line)) and not self._failure:
            self._step, self._failure = self._vertices.get(failed[1]), failed[2]
        elif line.strip():
            self._tail.append(_BUILDKIT_PREFIX.sub("", line).strip())

    def _step_named(self, shown: str) -> Instruction | None:
        """BuildKit shows a step with its variables filled in, so look for the closest one."""
        import difflib

        unseen = [step for step in self._dockerfile.instructions if step not in self._vertices.values()]
        alike = [step for step in unseen if shown.upper().startswith(step.keyword)]
        shown = " ".join(shown.split())[:300]
        return max(alike, key=lambda step: difflib.SequenceMatcher(None, step.text[:300], shown).ratio(), default=None)

    def _begin(self, step: Instruction | None) -> None:
        self._steps_seen += 1
        self._step = step
        self._tail.clear()
        if step is not None:
            total = len(self._dockerfile.instructions) + 1  # The last step is ours, and labels the image.
            number = self._dockerfile.instructions.index(step) + 1
            self._job.emit(Progress(f"Step {number} of {total}: {_brief(step)}", number - 1, total))

    def failure(self, untrusted_reason: str = "") -> HelseError:
        """The error for a build that failed. BuildKit gives its reason only in the log."""
        tail = [*self._tail, self._unfinished_line]
        reason = untrusted_reason or self._failure or next((line for line in reversed(tail) if line), "it failed")
        if says_disk_is_full(" ".join([reason, *tail])):
            return refusal("build the image", "no space left on device")
        heredoc = next((step for step in self._dockerfile.instructions if step.has_heredoc), None)
        if heredoc and "Unknown instruction" in reason:  # Podman's. It has taken the document's lines for steps.
            fix = "Use Podman 5 or later, or join the commands into one line with `&&`."
            return DockerfileError(self._dockerfile.path, heredoc.line, "this Podman cannot read here-documents.", fix)
        reason = _GO_STRUCT.sub("", reason)
        named = _NAMED_LINE.search(reason) or (None if self._step else _NAMED_LINE.search(" ".join(tail)))
        if own := None if named else self._fault_of_the_engine(reason, tail):
            fix = "The fault is the engine's, not the Dockerfile's. Check its set-up, and HELSE_BUILD_NETWORK."
            return HelseError(refusal("build the image", own).problem, fix)
        line = int(named[1]) if named else self._step.line if self._step else 0
        return DockerfileError(self._dockerfile.path, line, *self._explain(reason, tail))

    def _fault_of_the_engine(self, reason: str, tail: list[str]) -> str:
        """Its words, when it failed outside any step or could not start a step's command."""
        if self._step is None:
            return "" if self._vertices or "Dockerfile" in reason else reason
        if self._step.keyword != "RUN" or _CANNOT_START.search(" ".join([reason, *tail])):
            return ""
        never_started = next((line for line in tail if _NEVER_STARTED.search(line)), "")
        return never_started or ("" if _EXIT_CODE.search(reason) or "mount" in dict(self._step.flags) else reason)

    def _explain(self, reason: str, tail: list[str]) -> tuple[str, str]:
        step = self._step
        if step and step.keyword == "FROM":
            error = explain_pull_failure(step.arguments.split()[0], reason)
            return error.problem, error.fix
        fix = "Correct it and build again."
        if _NO_NETWORK.search(" ".join(tail)):
            fix = "The build had no network. If this machine has one, set HELSE_BUILD_NETWORK=host and build again."
        if step and (code := _EXIT_CODE.search(reason)):
            said = next((f": {line}" for line in reversed(tail) if _COMPLAINT.search(line) and reason not in line), "")
            return f"`{_brief(step)}` failed with exit code {code[1]}{printable(said[:300]).rstrip('.')}.", fix
        return f"{printable(' '.join(reason.split())[:400]).rstrip('.')}.", fix


def _brief(step: Instruction) -> str:
    return printable(step.text if len(step.text) <= 72 else step.text[:71] + "…")
