import subprocess
import sys

PROGRAM = """
import dataclasses, pathlib, sys
from helse_desktop.base.compile_cache import keep_what_imports_compile
sys.dont_write_bytecode = False
keep_what_imports_compile("test", pathlib.Path(sys.argv[1]))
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


PATTERNS = """
import pathlib, re, sys
from helse_desktop.base.compile_cache import keep_what_imports_compile
sys.dont_write_bytecode = False
keep_what_imports_compile("test", pathlib.Path("cache"))
parse, parsed = re._parser.parse, []
re._parser.parse = lambda pattern, *more: parsed.append(pattern) or parse(pattern, *more)
from patterns import ALL
print([(p.pattern, p.flags, dict(p.groupindex), p.findall(t)) for p, t in ALL], re.sub("hunter2", "*", "a hunter2"))
print(len(parsed))
"""


def test_patterns_of_imports_are_kept_and_later_ones_never_are(tmp_path):
    cases = r"""(r"(?P<word>\w+) (\d)", 0, "é 1"), (r"(?i)straße$", re.M, "STRAßE\n"), ("a.", 0, "A\nab"), ("a.", re.I | re.S, "A\nab"), (rb"\w", 0, b"\xe9e")"""
    source = f"import re\nALL = [(re.compile(pattern, flags), text) for pattern, flags, text in [{cases}]]"
    (tmp_path / "patterns.py").write_text(source, encoding="utf-8")
    first, second = (
        subprocess.check_output([sys.executable, "-c", PATTERNS], cwd=tmp_path).splitlines() for _ in range(2)
    )
    assert first[0] == second[0]
    assert (first[1], second[1]) == (b"6", b"1")
    assert b"hunter2" not in (tmp_path / "cache").read_bytes()


LIBRARY = """
import builtins, pathlib, sys
from helse_desktop.base.compile_cache import import_keeping_sources, keep_what_imports_compile
sys.dont_write_bytecode = False
usual, compiled = compile, []
sys.addaudithook(lambda event, given: event == "compile" and compiled.append(given[1]))
import_keeping_sources("carrier", keep_what_imports_compile("test", pathlib.Path("cache")))
print(compiled.count("carried"), builtins.compile is usual)
"""


def test_text_that_a_library_compiles_is_kept_until_it_changes(tmp_path):
    def printed(word):
        (tmp_path / "carrier.py").write_text(f"exec(compile('print({word})', 'carried', 'exec'))")
        return subprocess.check_output([sys.executable, "-c", LIBRARY], cwd=tmp_path, text=True).split()

    assert printed(1) == ["1", "1", "True"]
    assert printed(1) == ["1", "0", "True"]
    assert printed(22) == ["22", "1", "True"]
