"""The bytecode of Helse's hooks. A box keeps none, so each Python that starts there would compile them anew."""

from __future__ import annotations

import functools
import importlib.machinery
import importlib.util
import marshal
import sys
from types import CodeType

from helse_desktop.base.bundled import bundled

_CHECKED_BY_HASH = b"\3\0\0\0"


@functools.cache
def compiled_hook(module: str) -> tuple[str, bytes]:
    """Its path below the hooks' folder, and its contents. A Python of another version passes over it."""
    source = bundled(f"resources/box/{module}.py")
    code = importlib.machinery.SourceFileLoader(module, str(source)).get_code(module)
    assert code
    header = importlib.util.MAGIC_NUMBER + _CHECKED_BY_HASH + importlib.util.source_hash(source.read_bytes())
    return f"__pycache__/{module}.{sys.implementation.cache_tag}.pyc", header + marshal.dumps(_named(code, source.name))


def _named(code: CodeType, name: str) -> CodeType:
    """Without the place where Helse is installed. The box's Python puts in the right one."""
    constants = tuple(_named(each, name) if isinstance(each, CodeType) else each for each in code.co_consts)
    return code.replace(co_filename=name, co_consts=constants)
