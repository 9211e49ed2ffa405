"""How listing, searching and recording slow down as history grows from 1,000 runs to 100,000.

Run: python benchmarks/history.py [RUNS]
"""

import contextlib
import itertools
import random
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from helse_desktop.base.home import Home
from helse_desktop.model.events import Output, Status, Stream
from helse_desktop.model.policy import Level, Policy
from helse_desktop.model.results import RunResult
from helse_desktop.runs.history.history import History
from helse_desktop.runs.history.listing import RunFilter
from helse_desktop.store.database import Database

SMALL = 1000
PAGE = 100
PROJECTS = [Path(f"/projects/{number}") for number in range(8)]
SMALL_PROJECT = Path("/projects/small")
WORDS = ["load", "rows", "user", "order", "total", "path", "frame", "clean", "index", "value", "report", "region"]


def made_up_runs() -> Iterator[RunResult]:
    """About 1 kB of code and 400 bytes of output each."""
    chance = random.Random(1)

    def name() -> str:
        return "_".join(chance.sample(WORDS, 2))

    for number in itertools.count():
        yield RunResult(
            id=f"{chance.getrandbits(48):012x}",
            status=Status.TIMED_OUT if number % 500 == 0 else Status.OK,
            started_at="2026-01-01T00:00:00Z",
            project=str(SMALL_PROJECT if number < 20 else chance.choice(PROJECTS)),
            code="".join(f"{name()} = {name()}({name()}, {chance.randrange(999)})\n" for _ in range(24)),
            stdout="".join(f"wrote {chance.randrange(10**6)} rows to {name()}.csv\n" for _ in range(10)),
            stderr="ZeroDivisionError" if number == 3 else "",
            policy=Policy(level=chance.choice([Level.JAIL, Level.DOCKER])),
        )


def milliseconds(work: Callable[[], object]) -> float:
    """Processor time, which other work on the machine disturbs least. The database fits in the page cache."""
    timings = []
    for _ in range(7):
        started = time.process_time()
        work()
        timings.append(time.process_time() - started)
    return sorted(timings)[3] * 1000


def measure(history: History, record_one: Callable[[], None]) -> dict[str, float]:
    def page(before: int | None = None, **wanted: object) -> Callable[[], object]:
        return lambda: history.page(RunFilter(**wanted), before=before, limit=PAGE)

    cases = {
        "first page": page(project=PROJECTS[0]),
        "last page": page(before=SMALL, project=PROJECTS[0]),
        "level and status": page(project=PROJECTS[0], level=Level.JAIL, status=Status.OK),
        "rare status": page(project=PROJECTS[0], status=Status.TIMED_OUT),
        "pinned, none": page(pinned=True),
        "common word": page(project=PROJECTS[0], search="order_tot"),
        "word of one run": page(search="divisionerr"),
        "common word, small project": page(project=SMALL_PROJECT, search="order_tot"),
        "two letters, no match": page(search="qq"),
        "retention check": lambda: history.beyond(newest=10**6, since_s=0, expendable=True),
        "record a run": record_one,
    }
    return {name: milliseconds(work) for name, work in cases.items()}


def main() -> None:
    large = int(sys.argv[1]) if len(sys.argv) > 1 else 100_000
    with tempfile.TemporaryDirectory() as folder, contextlib.closing(Database(Home.under(Path(folder)))) as database:
        history, runs = History(database), made_up_runs()

        def record_one() -> None:
            result = next(runs)
            history.finish(result, [Output(Stream.STDOUT, result.stdout.encode())])

        timings = []
        for more in (SMALL, large - SMALL):
            for _ in range(more):
                record_one()
            timings.append(measure(history, record_one))
        sys.stdout.write(f"{'':28}{SMALL:>9,}{large:>12,} runs\n")
        for name, few in timings[0].items():
            many = timings[1][name]
            sys.stdout.write(f"{name:28}{few:6.2f} ms{many:9.2f} ms{many / few:8.1f} x\n")
        sys.stdout.write(f"{database.path.stat().st_size / large:,.0f} bytes a run\n")


if __name__ == "__main__":
    main()
