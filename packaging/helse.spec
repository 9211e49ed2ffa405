# PyInstaller's recipe for Linux, macOS and Windows: one folder with `helse` and `helse-desktop`, and on macOS an app
# around it. packaging/build runs it, in an environment that holds Helse and its dependencies and nothing else.
# ruff: noqa: F821

import os
import sys
from importlib import metadata
from pathlib import Path

sys.path.insert(0, SPECPATH)

import contents
import icons
import notices
import uv

from helse_desktop.boxes.packages import spare_ipython

work = Path(workpath)
version = metadata.version(contents.HELSE)
icon = {"darwin": "icns", "win32": "ico"}.get(sys.platform)
icon = icon and str(icons.draw(work / f"helse.{icon}"))
modules, data = contents.modules_and_data()
licences = notices.write(work / "licences", Path(os.environ["LICENCE_TEXTS"]), metadata.distribution("pyinstaller"))
spare = work / spare_ipython.BUNDLED  # A box needs IPython's source, which the bundle does not otherwise hold.
spare.write_bytes(spare_ipython.packed())

found = Analysis(
    [os.path.join(SPECPATH, name) for name in ("start_helse.py", "start_window.py")],
    hiddenimports=modules,
    binaries=[(uv.find_uv_bin(), "helse_desktop/_bundled/uv")],
    datas=[*data, (str(licences), "licences"), (str(spare), "helse_desktop/_bundled")],
    excludes=list(contents.EXCLUDED_MODULES),
    module_collection_mode={"helse_desktop.guest": "py"},
    # Modules stay files, which the two programs share and which let a person replace PySide6.
    noarchive=True,
)
archive = PYZ(found.pure)


def program(name, without, *, console):
    scripts = [script for script in found.scripts if script[0] not in without]
    return EXE(archive, scripts, exclude_binaries=True, name=name, icon=icon, console=console)


window = program("helse-desktop", ("start_helse",), console=False)
# These start-up hooks import Qt and other large modules that the command line has no use for.
helse = program("helse", ("start_window", "pyi_rth_pyside6", "pyi_rth_inspect", "pyi_rth_multiprocessing"), console=True)
folder = COLLECT(window, helse, contents.shipped(found.binaries), contents.shipped(found.datas), name="helse-desktop")

if sys.platform == "darwin":
    BUNDLE(
        folder,
        name="Helse Desktop.app",
        icon=icon,
        version=version,
        bundle_identifier="helse-desktop",
        info_plist={
            "CFBundleExecutable": "helse-desktop",
            "LSBackgroundOnly": False,
            "LSApplicationCategoryType": "public.app-category.developer-tools",
            "NSHighResolutionCapable": True,
        },
    )
