"""What redaction costs on a large output, beside splitting the same output into lines.

Run: python benchmarks/redaction.py
"""

import secrets
import sys
import time
from collections.abc import Callable

from helse_desktop.access.credentials.redaction import Redactor, redact_patterns

CHUNK_BYTES = 1 << 16
OUTPUT = "".join(f"row {i}: status=ok took 12.5 ms /var/data/part-{i}.csv\n" for i in range(300_000)).encode()


def seconds_for(feed: Callable[[bytes], object]) -> float:
    timings = []
    for _ in range(3):
        started = time.perf_counter()
        for start in range(0, len(OUTPUT), CHUNK_BYTES):
            feed(OUTPUT[start : start + CHUNK_BYTES])
        timings.append(time.perf_counter() - started)
    return min(timings)


def main() -> None:
    cases: dict[str, Callable[[bytes], object]] = {"decode and split lines": lambda chunk: chunk.decode().splitlines()}
    for count in (0, 1, 5):
        values = {secrets.token_urlsafe(30): f"KEY_{number}" for number in range(count)}
        cases[f"redactor, secrets: {count}"] = Redactor(values.copy).feed
    cases["patterns, for exports"] = lambda chunk: redact_patterns(chunk.decode())
    timings = {name: seconds_for(feed) for name, feed in cases.items()}
    baseline = next(iter(timings.values()))
    for name, took in timings.items():
        sys.stdout.write(f"{name:24} {len(OUTPUT) / took / 1e6:8,.0f} MB/s {took / baseline:7.2f} x the baseline\n")


if __name__ == "__main__":
    main()
