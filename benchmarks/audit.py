"""How long the audit of 10,000 lines takes in each language, beside parsing them alone.

Run: python benchmarks/audit.py
"""

import ast
import sys
import time
from collections.abc import Callable
from functools import partial

from helse_desktop.auditing.audit import audit_code
from helse_desktop.auditing.trees import Tree
from helse_desktop.model.languages import Language
from helse_desktop.model.policy import Policy

LINES = 10_000
# A header, then ten lines that are repeated with N counting up. Each repeat has findings.
SCRIPTS = {
    Language.PYTHON: (
        "import os, json, subprocess\nfrom pathlib import Path\n",
        """def step_N(folder, limit=10):
    rows = [json.loads(line) for line in open(os.path.join(folder, "in_N.jsonl"))]
    total = sum(row["amount"] * 2 for row in rows if row.get("kind") == "sale")
    if total > limit:
        (Path(folder) / f"out_N.txt").write_text(f"{total:.2f}")
    else:
        subprocess.run(f"rm -f {folder}/out_N.txt", shell=True)
    return total

print(step_N("data"))
""",
    ),
    Language.JAVASCRIPT: (
        "const fs = require('fs'), path = require('path');\n",
        """function stepN(folder, limit = 10) {
  const rows = JSON.parse(fs.readFileSync(path.join(folder, 'in_N.json'), 'utf8'));
  const total = rows.filter((row) => row.kind === 'sale').reduce((sum, row) => sum + row.amount, 0);
  if (total > limit) {
    fs.writeFileSync(`${folder}/out_N.txt`, total.toFixed(2));
  } else fs.rmSync(`${folder}/out_N.txt`);
  return total;
}

console.log(stepN('data'));
""",
    ),
    Language.BASH: (
        "set -eu\n",
        """step_N() {
  local total=$(grep sale "$1/in_N.csv" | cut -d, -f2 | wc -l)
  if [ "$total" -gt 10 ]; then
    echo "$total" > "$1/out_N.txt"
  else
    rm -f "$1/out_N.txt"
  fi
}

step_N data
""",
    ),
}
SCRIPTS[Language.TYPESCRIPT] = SCRIPTS[Language.JAVASCRIPT]


def seconds_for(work: Callable[[], object]) -> float:
    timings = []
    for _ in range(3):
        started = time.process_time()
        work()
        timings.append(time.process_time() - started)
    return min(timings)


def main() -> None:
    for language, (header, step) in SCRIPTS.items():
        code = header + "".join(step.replace("_N", f"_{n}").replace("pN", f"p{n}") for n in range(LINES // 10))
        parsing = seconds_for(
            partial(ast.parse, code) if language is Language.PYTHON else partial(Tree, code, language)
        )
        auditing = seconds_for(partial(audit_code, code, language, Policy()))
        findings = len(audit_code(code, language, Policy()).findings)
        sys.stdout.write(
            f"{language.label:<11}{auditing * 1000:5.0f} ms of CPU, {auditing / parsing:4.1f} times the parser alone,"
            f" {findings:,} findings\n"
        )


if __name__ == "__main__":
    main()
