"""What the window says of a failure, and of advice that was written for the command line."""

import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from helse_desktop.ui.running.failure import failure_of
from helse_desktop.ui.widgets.wording import ending_in_words, for_window
from tests.support.past_runs import past_run

NODE = (
    "/p/a.js:3\n  x.y;\n    ^\n\nTypeError: Cannot read y\n    at f (/p/a.js:3:5)\n    at /p/a.js:9:1\n\nNode.js v22\n"
)


@pytest.mark.parametrize(
    ("program", "code", "error", "line"),
    [
        (sys.executable, "import json\n\njson.loads('')", "JSONDecodeError: Expecting value", 3),
        (sys.executable, "try: 1/0\nexcept Exception: raise ValueError('a\\nb')", "ValueError: a", 2),
        (sys.executable, "class Oops(Exception): pass\nraise Oops('no')", "Oops: no", 2),
        (sys.executable, "x = 1\ndef f(:", "SyntaxError", 2),
        (sys.executable, "raise SystemExit('No rows')", "No rows", None),
        ("bash", "true\nno-such-command", "no-such-command: command not found", 2),
        ("bash", "echo '=== 1 failed, 2 passed in 0.1s ==='; false", "1 failed, 2 passed", None),
        ("bash", f"printf '%s' '{NODE}' >&2", "TypeError: Cannot read y", 3),
    ],
)
def test_a_failure_is_named_with_its_line(tmp_path, program, code, error, line):
    (tmp_path / "script").write_text(code)
    done = subprocess.run([program, tmp_path / "script"], capture_output=True, text=True, check=False)
    failure = failure_of(past_run(stdout=done.stdout, stderr=done.stderr))
    assert failure.untrusted_error.startswith(error)
    assert (failure.place and failure.place.line) == line


def test_an_error_in_a_cell_is_found_in_the_whole_text():
    said = "Traceback (most recent call last):\n  Cell In[7], line 2\n    f()\n  File /lib/python3.11/a.py:9 in f\n    g()\nOops"
    assert failure_of(past_run(code="# %%\nf()\n\n# %%\nx = 1\nf()\n", stderr=said)).place.line == 6


def test_ordinary_output_is_not_taken_for_an_error():
    assert failure_of(past_run(stdout="3 rows\n")) is None


@given(
    st.lists(
        st.sampled_from([*NODE.split("\n"), "Traceback (most recent call last):", "a: line 1: x"])
        | st.text("a: \r\x1b")
    )
)
def test_any_output_gives_at_most_one_short_line(lines):
    failure = failure_of(past_run(stderr="\n".join(lines)))
    assert failure is None or (len(failure.untrusted_error) <= 200 and "\n" not in failure.untrusted_error)


@pytest.mark.parametrize(
    ("said", "shown"),
    [
        ("To run it there, use --read ~/bin/x.sh.", "To run it there, enter ~/bin/x.sh under “Other files” in Run options."),
        ("It has it: use --level jail.", "It has it: use the Jail level."),
        ("Raise it with --max-code-length.", "Raise it with “Longest script” in Run options."),
        ("Full. `helse prune` frees some space.", "Full. Settings > Disk usage frees some space."),
        ("Add one with `helse secret set A --host b`.", "Add one in Settings > Secrets."),
        ("Run `docker run --network none x`, or see a--read.txt.", "Run `docker run --network none x`, or see a--read.txt."),
    ],
)  # fmt: skip
def test_advice_names_a_place_in_the_window_and_not_a_flag(said, shown):
    assert for_window(said) == shown


def test_an_ending_has_the_time_that_the_meter_shows():
    assert ending_in_words("Exit 0 in 60 ms.", 8100) == "Finished in 8.1 s."
    assert ending_in_words("Exit 2 in 1.5 s. It has it: use --level jail.") == (
        "Exit code 2 after 1.5 s. It has it: use the Jail level."
    )
