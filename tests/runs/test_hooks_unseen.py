"""Coverage counts each file whose code runs, unless that is the standard library's or its name starts with `<`."""

TRACED = """
import os, signal, sys
files = set()
sys.settrace(lambda frame, *_: files.add(frame.f_code.co_filename))
import lib, helse_shown
signal.signal(signal.SIGTERM, print)
os.path.exists("nothing")
sys.settrace(None)
print(*sorted(os.path.basename(name) for name in files if not name.startswith(("<", os.path.dirname(os.__file__)))))
"""


async def test_a_tracer_meets_no_file_of_helses(run, project, jail):
    (project / "lib.py").write_text("")
    assert (await run(TRACED, level=jail)).stdout == "lib.py\n"
