# Press Run. On the right is what this does, and what it can reach.
# Then paste your own code over it, or a whole answer from a chat.

import time
from collections import Counter
from pathlib import Path

files = [path for path in Path().rglob("*") if path.is_file()]
kinds = Counter(path.suffix or "(none)" for path in files)
for step in range(21):
    print(f"\rCounting {'#' * step:<20} {step * 5}%", end="")
    time.sleep(0.02)

rows = "".join(f"- {kind}: {n}\n" for kind, n in kinds.most_common(10))
Path("file-counts.md").write_text(f"# {len(files)} files\n\n{rows}")
print("\n\033[32mDone.\033[0m The summary is in file-counts.md.")
