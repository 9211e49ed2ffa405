"""What goes into the bundle. These are rules, so that a new module, resource or dependency needs no line here."""

from __future__ import annotations

import re
import sys
from collections.abc import Iterable, Iterator
from importlib import machinery, metadata
from pathlib import Path, PurePath, PurePosixPath

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

HELSE = "helse-desktop"
QT_DISTRIBUTIONS = ("pyside6-essentials", "pyside6-addons", "pyside6-webengine", "shiboken6")
# PyInstaller's own hooks know which parts of these an import needs.
_LEFT_TO_HOOKS = (*QT_DISTRIBUTIONS, "pywin32")
# These are handed to boxes, whose Python reads the files itself.
AS_SOURCE = ("helse_desktop/guest/", "helse_desktop/_bundled/", "pip/")
# Readline and gdbm are under the GPL. The rest is large, and only reached by code that Helse never calls.
EXCLUDED_MODULES = (
    *("readline", "_gdbm", "_dbm", "curses", "_curses", "tkinter", "_tkinter", "test", "lib2to3", "pydoc_data"),
    *("pip", "setuptools", "pkg_resources", "PyInstaller", "jedi", "parso", "prompt_toolkit"),
    *("PySide6.QtQml", "PySide6.QtQuick", "PySide6.QtQuickWidgets"),  # The web engine needs only their libraries.
    "mcp.cli",  # It exits when it is imported without its extra, and on Windows PyInstaller imports every package.
)

# Some of Qt's modules are under the GPL alone, so only what is named here is shipped.
_QT_LIBRARIES = {
    *("Core", "Gui", "Widgets", "Svg", "DBus", "OpenGL", "XcbQpa", "WaylandClient", "WlShellIntegration"),
    *("WebEngineCore", "WebEngineWidgets", "WebEngineProcess", "WebChannel", "Network", "Positioning", "PrintSupport"),
    *("Qml", "QmlMeta", "QmlModels", "QmlWorkerScript", "Quick", "QuickWidgets"),
}
_QT_LIBRARY = re.compile(r"(?:^|/)(?:lib)?Qt6?(3?[A-Z]\w+)(?:\.|$)")
_QT_PLUGINS = re.compile(
    r"platforms/(lib)?q(xcb|wayland|offscreen|cocoa|windows)|imageformats/(lib)?q(gif|ico|jpeg|svg|tiff|webp)"
    r"|iconengines/|styles/|platformthemes/libqxdg|platforminputcontexts/lib(compose|ibus)"
    r"|wayland-decoration-client/|wayland-shell-integration/libxdg"
    r"|xcbglintegrations/|wayland-graphics-integration-client/libqt-plugin-wayland-egl"  # for pages
)
_NOT_NEEDED_FOLDERS = {"..", "__pycache__", "__pyinstaller", "tests", "includes", "sboms"}
_NOT_NEEDED_SUFFIXES = {".pyi", ".pyx", ".pxd", ".pxi", ".c", ".h", ".cpp", ".pth", ".typed"}
# They tell where the build took place.
_INSTALL_RECORDS = {"RECORD", "INSTALLER", "REQUESTED", "direct_url.json"}


def distributions() -> dict[str, metadata.Distribution]:
    """Helse with all that it requires on this platform, and with its extras other than `dev`."""
    extras = metadata.metadata(HELSE).get_all("Provides-Extra") or ()
    waiting = [(HELSE, extra) for extra in ("", *extras) if extra != "dev"]
    seen = set()
    while waiting:
        name, extra = wanted = waiting.pop()
        if wanted not in seen:
            seen.add(wanted)
            for needed in map(Requirement, metadata.requires(name) or ()):
                if needed.marker is None or needed.marker.evaluate({"extra": extra}):
                    waiting += [(canonicalize_name(needed.name), its) for its in ("", *needed.extras)]
    return {name: metadata.distribution(name) for name, _ in sorted(seen)}


def modules_and_data() -> tuple[list[str], list[tuple[str, str]]]:
    """Every module, since many are imported by name, and every other file with its folder in the bundle."""
    modules, data = [], []
    for path, source in _installed_files():
        if (module := module_name(path)) and not str(path).startswith(AS_SOURCE):
            is_excluded = any(f"{module}.".startswith(f"{excluded}.") for excluded in EXCLUDED_MODULES)
            modules += [] if is_excluded else [module]
        else:
            data.append((str(source), str(path.parent)))
    return modules, data


def module_name(path: PurePosixPath) -> str | None:
    stem, dot, suffix = path.name.partition(".")
    parts = [*path.parent.parts, *([] if stem == "__init__" else [stem])]
    is_code = dot + suffix in (".py", *machinery.EXTENSION_SUFFIXES)
    return ".".join(parts) if is_code and all(re.fullmatch(r"\w+", part) for part in parts) else None


def shipped(entries: Iterable[tuple[str, str, str]]) -> list[tuple[str, str, str]]:
    """Those of PyInstaller's (destination, source, kind) entries that belong in the bundle."""
    return [
        (destination, source, kind)
        for destination, source, kind in entries
        if is_wanted_from_qt(PurePath(source if kind == "SYMLINK" else destination).as_posix())
        and not (kind == "BINARY" and _is_the_systems(Path(source)))
    ]


def is_wanted_from_qt(path: str) -> bool:
    """True for whatever is not Qt's."""
    if "PySide6/" not in path:
        return True
    if "/qml/" in path:
        return False
    if "/plugins/" in path:
        return bool(_QT_PLUGINS.match(path.partition("/plugins/")[2]))
    if library := _QT_LIBRARY.search(path):
        return library[1] in _QT_LIBRARIES
    if "/qtwebengine_locales/" in path:
        return path.endswith("/en-US.pak")  # Chromium falls back on it.
    return "/translations/" not in path and not path.endswith("opengl32sw.dll")


def _is_the_systems(library: Path) -> bool:
    """On Linux, OpenSSL, X11 and the like stay the system's: they get its security fixes and match its drivers."""
    in_environment = library.resolve().is_relative_to(Path(sys.prefix).resolve())
    return sys.platform == "linux" and not in_environment and not library.name.startswith("libpython")


def _installed_files() -> Iterator[tuple[PurePosixPath, Path]]:
    for name, distribution in distributions().items():
        for file in () if name in _LEFT_TO_HOOKS else distribution.files or ():
            is_record = file.parts[0].endswith(".dist-info") and file.name in _INSTALL_RECORDS
            is_spare = _NOT_NEEDED_FOLDERS & set(file.parts) or file.suffix in _NOT_NEEDED_SUFFIXES
            is_resource = str(file).startswith(AS_SOURCE) and "__pycache__" not in file.parts
            if is_resource or not (is_record or is_spare):
                yield PurePosixPath(file), Path(file.locate())
