# Press Run. This script gets a copy of your project, with no network and none of your keys.
# Afterwards you see what it changed, and choose what to apply.
#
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
print(f"\033[32mDone.\033[0m Files counted: {len(files)}. The summary is in file-counts.md.")
