"""Helse's own IPython as one file that Python can import from, for a box whose Python has none."""

from __future__ import annotations

import contextlib
import hashlib
import importlib.machinery
import importlib.util
import io
import marshal
import os
import zipfile
from pathlib import Path

from helse_desktop.base.bundled import bundled
from helse_desktop.base.home import Home

# All that its shell imports without a terminal. They are pure Python, so they serve any system.
MODULES = (
    *("IPython", "asttokens", "executing", "ipython_pygments_lexers", "matplotlib_inline", "pexpect", "ptyprocess"),
    *("pure_eval", "pygments", "stack_data", "traitlets", "typing_extensions"),
)
BUNDLED = "ipython.zip"  # The frozen app has it ready.
_UNCHECKED = (1).to_bytes(4, "little") + bytes(8)  # in a .pyc file: do not compare it with its source


def spare_ipython(home: Home) -> bytes:
    """Blocks. It is made once, and kept until one of the packages changes."""
    if bundled(BUNDLED).exists():
        return bundled(BUNDLED).read_bytes()
    made_of = [importlib.util.MAGIC_NUMBER, *((str(path), path.stat().st_mtime_ns) for path in _origins())]
    kept = home.cache / "ipython" / f"{hashlib.sha256(ascii(made_of).encode()).hexdigest()[:16]}.zip"
    with contextlib.suppress(OSError):
        return kept.read_bytes()
    data = packed()
    with contextlib.suppress(OSError):  # The next run makes it again.
        kept.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        for earlier in kept.parent.glob("*.zip"):
            earlier.unlink()
        draft = kept.with_name(os.urandom(8).hex())
        draft.write_bytes(data)
        draft.replace(kept)
    return data


def _origins() -> list[Path]:
    return [Path(spec.origin) for spec in map(importlib.util.find_spec, MODULES) if spec and spec.origin]


def packed() -> bytes:
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for origin in _origins():
            is_package = origin.stem == "__init__"
            top = origin.parents[1] if is_package else origin.parent
            for path in sorted(origin.parent.rglob("*")) if is_package else [origin]:
                if path.suffix == ".pyc" or not path.is_file():
                    continue
                name, source = path.relative_to(top).as_posix(), path.read_bytes()
                archive.writestr(name, source)
                is_seldom_used = name.startswith("pygments/lexers/") and path.stem not in (
                    "__init__",
                    "_mapping",
                    "python",
                )
                if path.suffix == ".py" and not is_seldom_used:
                    archive.writestr(f"{name}c", _compiled(path))
    return file.getvalue()


def _compiled(path: Path) -> bytes:
    """A Python of another version passes over it, and reads the source."""
    code = importlib.machinery.SourceFileLoader(path.stem, str(path)).get_code(path.stem)
    return importlib.util.MAGIC_NUMBER + _UNCHECKED + marshal.dumps(code)
