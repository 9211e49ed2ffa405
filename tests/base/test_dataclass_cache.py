import subprocess
import sys

PROGRAM = """
import dataclasses, pathlib, sys
from helse_desktop.base.dataclass_cache import cache_dataclass_methods
sys.dont_write_bytecode = False
cache_dataclass_methods(pathlib.Path(sys.argv[1]))
compiled = []
sys.addaudithook(lambda event, _: event == "compile" and compiled.append(1))
Point = dataclasses.make_dataclass("Point", [(name, int, 0) for name in sys.argv[2]], frozen=True)
print(Point(1), Point(1) == Point(1), Point(1) == Point(2), bool(compiled))
"""


def test_classes_are_the_same_with_a_kept_a_damaged_or_an_unwritable_cache(tmp_path):
    def printed(fields, cache=tmp_path / "cache"):
        return subprocess.check_output([sys.executable, "-c", PROGRAM, cache, fields], text=True, stderr=-2).strip()

    assert printed("xy") == "Point(x=1, y=0) True False True"
    assert printed("xy") == "Point(x=1, y=0) True False False"
    assert printed("yz") == "Point(y=1, z=0) True False True"
    (tmp_path / "cache").write_bytes((tmp_path / "cache").read_bytes()[:-9])
    assert printed("xy") == printed("xy", tmp_path / "no/folder") == "Point(x=1, y=0) True False True"
