import subprocess
import sys

DESCRIBE = """
import enum, pickle, sys
from helse_desktop.ui.quick_enums import build_enums_quickly
if sys.argv[1:]:
    assert build_enums_quickly() or sys.version_info >= (3, 14)
from PySide6.QtCore import QEvent, Qt
from PySide6.QtWidgets import QStyle
Own = enum.Enum("Own", [("A", 1), ("B", 2)])
kinds = [kind for owner in (Qt, QEvent, QStyle) for kind in vars(owner).values() if isinstance(kind, enum.EnumType)]
for kind in (*kinds, Own):
    print(kind.__module__, kind.__qualname__, list(kind), sorted(vars(kind)))
    for name, member in kind.__members__.items():
        print(name, member, vars(member), hash(member) == hash(member.value))
        assert member is kind(member.value) is getattr(kind, name) is pickle.loads(pickle.dumps(member))
assert QEvent(QEvent.Type.Wheel).type() is QEvent.Type.Wheel
"""


def test_qts_enums_are_just_as_python_builds_them():
    usual, quick = (subprocess.check_output([sys.executable, "-c", DESCRIBE, *more]) for more in ((), ["quick"]))
    assert b"Key_Escape" in usual
    assert quick.splitlines() == usual.splitlines()
