import os
import shutil
import subprocess
import sys
from pathlib import Path

from helse_desktop.base import direct_imports

PROGRAM = """
import sys
from helse_desktop.base.direct_imports import import_directly
sys.dont_write_bytecode = False
if sys.argv[1] == "direct":
    import_directly()
import email.mime.text, helse_desktop.sample as sample, zlib
print(sample.word(), sample.word.__code__.co_filename == sample.__file__, type(sample.__loader__).__name__)
for module in (email, email.mime.text, sample, zlib):
    print([getattr(module, f"__{name}__", None) for name in ("name", "package", "file", "cached", "path")])
"""


def test_modules_are_the_same_as_python_finds_them_also_after_an_edit_or_a_move(tmp_path):
    def imported(how, folder):
        argv = [sys.executable, "-E", "-S", "-c", PROGRAM, how]
        return subprocess.check_output(argv, cwd=folder, text=True).splitlines()

    def write(word, second):
        sample.write_text(f"def word(): return {word!r}")
        os.utime(sample, (second, second))

    package = tmp_path / "first/helse_desktop"
    (package / "base").mkdir(parents=True)
    shutil.copy(direct_imports.__file__, package / "base")
    (package / "__init__.py").touch()
    sample = package / "sample.py"
    write("one", 1000)
    for _ in ("compiled", "from its bytecode"):
        first, *described = imported("direct", package.parent)
        assert first == "one True _Loader"
    assert described == imported("usual", package.parent)[1:]

    write("two", 1000)  # Python would not notice this either, so it shows that the bytecode is used.
    assert imported("direct", package.parent)[0] == "one True _Loader"
    for word, second in (("two", 1001), ("three", 1001)):
        write(word, second)
        assert imported("direct", package.parent)[0] == f"{word} True _Loader"
    assert imported("direct", Path(shutil.move(package.parent, tmp_path / "second")))[0] == "three True _Loader"
