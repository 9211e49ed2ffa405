"""What tools cost: a grant and a query against a plain run, and a row limit on a large table against a small one."""

from __future__ import annotations

import argparse
import asyncio
import contextlib
import os
import sqlite3
import statistics
import tempfile
import time
from collections.abc import Awaitable, Callable
from pathlib import Path

from helse_desktop.access.tools.databases.source import DatabaseSource
from helse_desktop.model.policy import Policy
from helse_desktop.runs.approval import APPROVED_AHEAD
from helse_desktop.runs.plan import Request
from helse_desktop.service.core import Service

FILL = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n LIMIT ?) INSERT INTO {} SELECT i, hex(i) FROM n"


async def median_ms(work: Callable[[], Awaitable[object]], repeats: int) -> float:
    await work()
    times = []
    for _ in range(repeats):
        began = time.perf_counter()
        await work()
        times.append(time.perf_counter() - began)
    return 1000 * statistics.median(times)


def compare(label: str, measured_ms: float, against: str, base_ms: float) -> None:
    print(f"{label}: {measured_ms:.1f} ms, {measured_ms / base_ms:.2f} times {against} ({base_ms:.1f} ms)")


async def measure(folder: Path, level: str, rows: int, repeats: int) -> None:
    path = folder / "shop.db"
    with contextlib.closing(sqlite3.connect(path)) as connection, connection:
        for table, size in (("small", 1001), ("large", rows)):
            connection.execute(f"CREATE TABLE {table} (id, note)")
            connection.execute(FILL.format(table), (size,))

    async with Service({**os.environ, "HELSE_HOME": str(folder / "home")}) as service:
        await service.tools.setup.add_database(DatabaseSource("shop", str(path)), folder)

        async def run(code: str, **options: object) -> None:
            plan = await service.prepare(Request(code, options={"level": level, "language": "python", **options}))
            result = await (await service.start(plan.request, APPROVED_AHEAD)).wait()
            assert result.exit_code == 0, result.to_text()

        plain = await median_ms(lambda: run("pass"), repeats)
        compare(
            "A run with an unused grant",
            await median_ms(lambda: run("pass", database="shop"), repeats),
            "one with none",
            plain,
        )
        queries = "import helse\nfor _ in range({}): helse.query('shop', 'SELECT 1')"
        one, many = [await median_ms(lambda n=n: run(queries.format(n), database="shop"), repeats) for n in (1, 101)]
        compare("A run with one query", one, "one with none", plain)
        print(f"Each further query from the box: {(many - one) / 100:.1f} ms")

        async with service.tools.toolbox(Policy(), None) as toolbox:

            async def first_rows(table: str) -> None:
                result = await toolbox.call("query_database", {"name": "shop", "sql": f"SELECT * FROM {table}"})
                assert result.summary == "1,000 rows, cut at the row limit", result.text

            small, large = [await median_ms(lambda t=t: first_rows(t), repeats) for t in ("small", "large")]
            compare(f"The first 1,000 of {rows:,} rows", large, "the first 1,000 of 1,001", small)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--level", default="jail")
    parser.add_argument("--rows", type=int, default=2_000_000)
    parser.add_argument("--repeats", type=int, default=9)
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        asyncio.run(measure(Path(folder), given.level, given.rows, given.repeats))


if __name__ == "__main__":
    main()
