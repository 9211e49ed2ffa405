"""Delivers the supervisor to a box, so that any Python 3.8 or later can run it with nothing installed."""

from __future__ import annotations

import functools
import importlib.machinery
import importlib.util
import marshal
from pathlib import Path

from helse_desktop import guest

TOO_OLD = "needs Python 3.8 or later"

# Reads the bundle from stdin and imports the guest from it. Bytecode is used when the box's Python can read ours.
# The guest's slowest imports come first, so that a box with a head start does them while it waits.
_LOADER = f"""
import marshal, os, sys
if sys.version_info < (3, 8):
    sys.exit("Helse {TOO_OLD}")
import contextlib, json, signal, struct, typing
from _frozen_importlib_external import MAGIC_NUMBER
from _frozen_importlib import ModuleSpec
def read(size):
    data = b""
    while len(data) < size:
        data += os.read(0, size - len(data)) or os._exit(0)
    return data
magic, modules, early = marshal.loads(read(int(read(10))))
class Bundle:
    def find_spec(self, name, path=None, target=None):
        return ModuleSpec(name, self, is_package="." not in name) if name in modules else None
    def create_module(self, spec):
        return None
    def exec_module(self, module):
        source, code = modules[module.__name__]
        exec(marshal.loads(code) if magic == MAGIC_NUMBER else source, vars(module))
sys.meta_path.insert(0, Bundle())
from helse_guest.supervisor import main
for name in early:
    try:
        __import__(name)
    except Exception:
        pass
main()
"""

# Isolated from the environment and from site-packages, which belong to the code.
PYTHON_ARGUMENTS = ("-I", "-S", "-B", "-X", "utf8", "-c", _LOADER)

_PORTABLE_MARSHAL = 2
_USUALLY_NEEDED = ("helse_guest.listener", "helse_guest.dialling", "helse_guest.contacts", "helse_guest.observing")


@functools.cache
def bundle(*, eagerly: bool = False) -> bytes:
    """What to write to the stdin of a Python that was started with `PYTHON_ARGUMENTS`.

    `eagerly` is for a box with time to spare, which then loads at once what most runs come to need.
    """
    modules = {}
    for path in sorted(Path(guest.__file__).parent.glob("*.py")):
        name = "helse_guest" if path.stem == "__init__" else f"helse_guest.{path.stem}"
        code = importlib.machinery.SourceFileLoader(name, str(path)).get_code(name)
        modules[name] = (path.read_bytes(), marshal.dumps(code))
    packed = marshal.dumps(
        (importlib.util.MAGIC_NUMBER, modules, _USUALLY_NEEDED if eagerly else ()), _PORTABLE_MARSHAL
    )
    return b"%010d%b" % (len(packed), packed)
