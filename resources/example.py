# Press Run. On the right is what this script does and what it can reach.
# Afterwards you see what it changed, and choose what to apply.
# Then paste your own code over it, or a whole answer from a chat.

import time
from collections import Counter
from pathlib import Path

files = [path for path in Path().rglob("*") if path.is_file()]
kinds = Counter(path.suffix or "(none)" for path in files)

for step in range(21):
    print(f"\rCounting  {'#' * step:<20}  {step * 5}%", end="", flush=True)
    time.sleep(0.02)
print()

lines = [f"- {kind}: {number}" for kind, number in kinds.most_common(10)]
Path("file-counts.md").write_text("\n".join(["# Files by kind", "", *lines, ""]))
print("\033[32mDone.\033[0m The summary is in file-counts.md.")
