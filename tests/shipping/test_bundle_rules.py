"""The rules that fill the bundle, on the packages that are really installed."""

import importlib
from importlib import metadata
from pathlib import PurePosixPath

import pytest

from helse_desktop.base.bundled import bundled


@pytest.fixture
def packaging_module(monkeypatch):
    monkeypatch.syspath_prepend(bundled("packaging"))
    return importlib.import_module


def test_the_notices_cover_every_dependency_and_no_development_tool(packaging_module, tmp_path):
    for name in ("LGPL-3", "GPL-3", "LGPL-2.1"):
        (tmp_path / name).write_text(f"the text of {name}")
    folder = packaging_module("notices").write(tmp_path / "licences", tmp_path, metadata.distribution("pip"))
    notice = (folder / "NOTICE.txt").read_text()
    assert "GNU Lesser General Public License, version 3" in notice
    assert (folder / "qt/LGPL-3.txt").read_text() == "the text of LGPL-3"
    assert f"\nclick {metadata.version('click')}: BSD-3-Clause\n" in notice
    assert "Redistribution" in (folder / "click/LICENSE.txt").read_text()
    assert "\nmdurl " in notice  # needed only by a dependency
    assert "\nhypothesis " not in notice


@pytest.mark.parametrize(
    ("field", "refusal"),
    [
        ("License-Expression: MIT AND GPL-3.0-only", "MIT-licensed bundle"),
        ("Classifier: License :: OSI Approved :: GNU General Public License v2 (GPLv2)", "MIT-licensed bundle"),
        ("Summary: nothing about a licence", "names no licence"),
    ],
)
def test_a_copyleft_or_unlicensed_dependency_ends_the_build(packaging_module, tmp_path, field, refusal):
    (tmp_path / "METADATA").write_text(f"Name: stranger\n{field}\n")
    with pytest.raises(SystemExit, match=refusal):
        packaging_module("notices").checked_terms(metadata.PathDistribution(tmp_path), has_text=False)


def test_only_qts_lgpl_parts_are_shipped_on_each_platform(packaging_module):
    wanted = {
        "PySide6/Qt/lib/libQt6Widgets.so.6": True,
        "PySide6/Qt/lib/QtCore.framework/Versions/A/Resources/Info.plist": True,
        "PySide6/Qt/plugins/platforms/libqcocoa.dylib": True,
        "PySide6/plugins/platforms/qwindows.dll": True,
        "PySide6/QtSvg.pyd": True,
        "PySide6/Qt6Gui.dll": True,
        "PySide6/Qt/libexec/QtWebEngineProcess": True,
        "PySide6/Qt/translations/qtwebengine_locales/en-US.pak": True,
        "PySide6/Qt/qml/QtQuick3D/qmldir": False,
        "PySide6/Qt/lib/libQt6Quick3D.so.6": False,
        "PySide6/Qt/lib/libQt63DLogic.so.6": False,
        "PySide6/Qt6VirtualKeyboard.dll": False,
        "PySide6/Qt/lib/libQt6WaylandCompositor.so.6": False,
        "PySide6/Qt/lib/QtVirtualKeyboard.framework/Versions/A/QtVirtualKeyboard": False,
        "PySide6/Qt/plugins/platforminputcontexts/libqtvirtualkeyboardplugin.so": False,
    }
    assert {path: packaging_module("contents").is_wanted_from_qt(path) for path in wanted} == wanted


def test_modules_are_told_from_data(packaging_module):
    names = {"a/__init__.py": "a", "a/b.abi3.so": "a.b", "a.libs/libz-1f.so": None, "a/b.json": None, "a/b-c.py": None}
    assert {path: packaging_module("contents").module_name(PurePosixPath(path)) for path in names} == names
