"""The bundle's `licences` folder: what is in the bundle, under which terms, and the text of each licence."""

from __future__ import annotations

import platform
import re
import shutil
import sys
import sysconfig
from importlib import metadata
from pathlib import Path

import contents

_LICENCE_FILE = re.compile(r"(?i)(^|[._-])(licen[cs]e|copying|notice|authors)")
_COPYLEFT = re.compile(r"GPL|General Public|SSPL|EUPL")
# The wheel of this extension names no licence. It is built from the same repository as the package that it serves.
_SAME_TERMS_AS = {"protobuf-py-ext": "protobuf-py"}
_GNU_TEXTS = {"LGPL-3": "qt", "GPL-3": "qt", "LGPL-2.1": "libiconv"}  # LGPL-3 is written as additions to GPL-3.

_NOTICE = """\
Helse Desktop {helse} is under the MIT licence. This bundle also holds the software that is listed here.
Each folder beside this file has the licence and notices that came with the software of its name.

Qt and Qt for Python {qt}
Copyright (C) The Qt Company Ltd. and other contributors.
Helse uses Qt, PySide6 and Shiboken under the GNU Lesser General Public License, version 3: see qt/LGPL-3.txt
and qt/GPL-3.txt. They are unchanged, and are loaded as shared libraries from the folders PySide6 and shiboken6
beside this folder. You may replace them there with your own compatible versions, and you may reverse-engineer Helse
to debug such a change. Their source is at
  https://download.qt.io/official_releases/qt/{qt_series}/{qt}/
  https://download.qt.io/official_releases/QtForPython/pyside6/
Qt holds code by others, ICU, HarfBuzz, libjpeg-turbo, libpng and PCRE2 among it. Their notices are at
  https://doc.qt.io/qt-6/licenses-used-in-qt.html
Qt WebEngine holds Chromium, parts of which are under the GNU Lesser General Public License, version 2.1: see
libiconv/LGPL-2.1.txt. The notices of its parts are at
  https://doc.qt.io/qt-6/qtwebengine-licensing.html

GNU libiconv
The extension modules of lxml hold it, under the GNU Lesser General Public License, version 2.1: see
libiconv/LGPL-2.1.txt. You may replace the folder lxml with a build of your own. Its source is at
  https://www.gnu.org/software/libiconv/

Python {python}
Under the Python Software Foundation's licence.

PyInstaller {pyinstaller}
The two programs start with its launcher, which is under the GPL with an exception that lets it be shipped with
software under any licence.

Python packages
All are unchanged. The source of each, which the Mozilla Public License entitles you to, is at its address.

{packages}
"""


def write(folder: Path, gnu_texts: Path, pyinstaller: metadata.Distribution) -> Path:
    """`gnu_texts` holds the GNU licences, which the wheels that need them lack."""
    shutil.rmtree(folder, ignore_errors=True)
    for name, owner in _GNU_TEXTS.items():
        (folder / owner).mkdir(parents=True, exist_ok=True)
        shutil.copyfile(gnu_texts / name, folder / owner / f"{name}.txt")
    (folder / "python").mkdir()
    shutil.copyfile(_pythons_licence(), folder / "python" / "LICENSE.txt")
    _copy_texts(pyinstaller, folder / "pyinstaller")

    lines = []
    for name, distribution in contents.distributions().items():
        if name not in contents.QT_DISTRIBUTIONS:
            speaker = metadata.distribution(_SAME_TERMS_AS.get(name, name))
            terms = checked_terms(speaker, has_text=_copy_texts(speaker, folder / name))
            lines.append(f"{name} {distribution.version}: {terms}\n  {_address(distribution)}".rstrip())
    qt = metadata.version("pyside6-essentials")
    notice = _NOTICE.format(
        helse=metadata.version(contents.HELSE),
        qt=qt,
        qt_series=".".join(qt.split(".")[:2]),
        python=platform.python_version(),
        pyinstaller=pyinstaller.version,
        packages="\n".join(lines),
    )
    (folder / "NOTICE.txt").write_text(notice, encoding="utf-8")
    return folder


def checked_terms(distribution: metadata.Distribution, *, has_text: bool) -> str:
    """Its licence in a few words. The build ends at one that is unknown, or that is only offered under the GPL."""
    fields = distribution.metadata
    classifiers = [line.rpartition(" :: ")[2] for line in fields.get_all("Classifier") or () if line[:7] == "License"]
    short = field if len(field := fields.get("License") or "") < 80 and "\n" not in field and field != "UNKNOWN" else ""
    terms = fields.get("License-Expression") or short or " OR ".join(classifiers)
    if not (terms or has_text):
        raise SystemExit(f"{fields['Name']} names no licence, so it cannot be shipped.")
    if all(map(_COPYLEFT.search, terms.split(" OR "))):
        raise SystemExit(f"{fields['Name']} is under {terms}, so it cannot be shipped in an MIT-licensed bundle.")
    return (terms or "see its folder") + ("" if has_text else " (its package holds no text of the licence)")


def _copy_texts(distribution: metadata.Distribution, folder: Path) -> bool:
    texts = [
        file
        for file in distribution.files or ()
        if file.suffix not in (".py", ".pyc", ".pyi") and (_LICENCE_FILE.search(file.name) or "licenses" in file.parts)
    ]
    for file in texts:
        target = folder.joinpath(*(part for part in file.parts[1:] if part not in ("licenses", "..")))
        target.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(file.locate(), target)
    return bool(texts)


def _address(distribution: metadata.Distribution) -> str:
    links = [link.partition(",") for link in distribution.metadata.get_all("Project-URL") or ()]
    links.sort(key=lambda link: not re.search(r"(?i)source|repository|code|github$", link[0]))
    return links[0][2].strip() if links else distribution.metadata.get("Home-page") or ""


def _pythons_licence() -> Path:
    places = (Path(sysconfig.get_path("stdlib"), "LICENSE.txt"), Path(sys.base_prefix, "LICENSE.txt"))
    if found := next(filter(Path.is_file, places), None):
        return found
    raise SystemExit(f"This Python has no {places[0]}. Build with one that has its licence.")
