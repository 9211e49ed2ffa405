"""What a run reports while it lives. Every face follows the same events."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from enum import StrEnum

from helse_desktop.model.observed import Observed


class Stage(StrEnum):
    PACKAGE = "package"
    START = "start"
    EXECUTE = "execute"
    COLLECT = "collect"
    REPORT = "report"


class Stream(StrEnum):
    STDOUT = "stdout"
    STDERR = "stderr"


class Status(StrEnum):
    RUNNING = "running"
    OK = "ok"
    FAILED = "failed"
    TIMED_OUT = "timed_out"
    OUT_OF_MEMORY = "out_of_memory"
    LIMIT_EXCEEDED = "limit_exceeded"
    STOPPED = "stopped"
    REFUSED = "refused"
    ERROR = "error"
    INTERRUPTED = "interrupted"

    @property
    def label(self) -> str:
        return "OK" if self is Status.OK else self.value.replace("_", " ").capitalize()


@dataclass(frozen=True, slots=True)
class StageStarted:
    stage: Stage


@dataclass(frozen=True, slots=True)
class StageFinished:
    stage: Stage
    duration_ms: int


@dataclass(frozen=True, slots=True)
class Output:
    """Bytes that the program wrote. A chunk never ends inside a UTF-8 character that a later one completes."""

    stream: Stream
    untrusted_data: bytes

    @property
    def text(self) -> str:
        return self.untrusted_data.decode("utf-8", "replace")


@dataclass(frozen=True, slots=True)
class Notice:
    """Helse's own words, to be drawn so that a program cannot imitate them."""

    text: str
    warning: bool = False


@dataclass(frozen=True, slots=True)
class SetupOutput:
    """The log of an image build, a pull or a package install."""

    untrusted_text: str


@dataclass(frozen=True, slots=True)
class InstallStarted:
    """The `SetupOutput` from here to `InstallFinished` is an installer's log, which folds away if all goes well."""


@dataclass(frozen=True, slots=True)
class InstallFinished:
    succeeded: bool


@dataclass(frozen=True, slots=True)
class Progress:
    """How far the current piece of work is. `total` is 0 when it is not known."""

    label: str
    done: int = 0
    total: int = 0


@dataclass(frozen=True, slots=True)
class Usage:
    elapsed_s: float
    cpu_s: float
    memory_mb: int
    peak_memory_mb: int
    is_waiting: bool = False  # for input


@dataclass(frozen=True, slots=True)
class ScreenSize:
    """The run has a terminal, and the output that follows was made for this size."""

    rows: int
    columns: int


@dataclass(frozen=True, slots=True)
class Connection:
    """One attempt to leave the box through the gateway. A later event with the same `number` replaces this one."""

    number: int
    host: str
    port: int
    allowed: bool
    reason: str = ""
    sent_bytes: int = 0
    received_bytes: int = 0


@dataclass(frozen=True, slots=True)
class Activity:
    """What has been seen since the last of these. History does not replay them, since the result has their sum."""

    news: Observed


class HostDecision(StrEnum):
    ONCE = "once"
    ALWAYS = "always"
    DENY = "deny"


@dataclass(frozen=True, slots=True)
class HostAsked:
    """A connection is being held until a person decides about its host."""

    host: str
    port: int


@dataclass(frozen=True, slots=True)
class HostAnswered:
    host: str
    port: int
    decision: HostDecision


class CallStatus(StrEnum):
    RUNNING = "running"
    OK = "ok"
    FAILED = "failed"


@dataclass(frozen=True, slots=True)
class ToolCall:
    """One call to a tool outside the box. A later event with the same `number` replaces this one."""

    number: int
    tool: str
    summary: str  # what was asked, by untrusted code
    status: CallStatus = CallStatus.RUNNING
    detail: str = ""  # how it went
    duration_ms: int = 0


@dataclass(frozen=True, slots=True)
class StepRecorded:
    """A coding agent has ended a turn, and goes on running."""

    run_id: str  # of the step
    title: str
    summary: str  # a sentence that starts with the title


@dataclass(frozen=True, slots=True)
class FilesRewound:
    """A running coding agent now has the files of this step, or with None those of the project."""

    run_id: str | None


Event = (
    StageStarted
    | StageFinished
    | Output
    | Notice
    | SetupOutput
    | InstallStarted
    | InstallFinished
    | Progress
    | Usage
    | ScreenSize
    | Connection
    | Activity
    | HostAsked
    | HostAnswered
    | ToolCall
    | StepRecorded
    | FilesRewound
)
Emit = Callable[[Event], None]
