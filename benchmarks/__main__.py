"""Every benchmark, one after another, each in a process of its own.

    python -m benchmarks [NAME...]

Run it on a quiet machine. docs/performance.md has the figures, and what to install for the comparisons.
"""

import subprocess
import sys
from pathlib import Path

scripts = {path.stem: path for path in sorted(Path(__file__).parent.glob("[a-z]*.py"))}
names = sys.argv[1:] or list(scripts)
if unknown := set(names) - set(scripts):
    sys.exit(f"There is no benchmark named {', '.join(sorted(unknown))}. There are: {', '.join(scripts)}.")
failed = []
for name in names:
    print(f"\n== {name}", flush=True)
    if subprocess.call([sys.executable, scripts[name]]):
        failed.append(name)
sys.exit(f"These failed: {', '.join(failed)}" if failed else 0)
