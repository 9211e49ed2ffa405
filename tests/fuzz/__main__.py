"""Coverage-guided fuzzing, with atheris: `python -m tests.fuzz TARGET [SECONDS]`.

It prints an input that breaks the target. Fix the fault, and keep that input as a test.
"""

import sys
import tempfile
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["helse_desktop", "h11"]):
    from tests.fuzz import targets

target = getattr(targets, sys.argv[1])
corpus = Path(tempfile.mkdtemp(prefix="helse-fuzz-"))
for number, seed in enumerate(targets.SEEDS[target]):
    (corpus / str(number)).write_bytes(seed)
seconds = sys.argv[2] if len(sys.argv) > 2 else 60
options = [f"-max_total_time={seconds}", "-max_len=3000", "-timeout=10", f"-artifact_prefix={corpus}/"]
atheris.Setup([sys.argv[0], *options, str(corpus)], target)
atheris.Fuzz()
