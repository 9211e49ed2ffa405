"""What mypy's runs for macOS and Windows cannot see."""

from helse_desktop.base.bundled import bundled

POSIX_ONLY = {"fcntl", "termios", "tty", "pty", "pwd", "grp", "resource", "readline", "syslog", "curses"}
# The rest of the guest only ever runs in a box.
SHARED_WITH_THE_GUEST = {"__init__.py", "frames.py", "archive.py"}


def test_no_module_needs_posix_to_be_imported():
    paths = [
        path
        for path in bundled("helse_desktop").rglob("*.py")
        if path.parent.name != "guest" or path.name in SHARED_WITH_THE_GUEST
    ]
    assert len(paths) > 300
    for path in paths:
        lines = [line for line in path.read_text().splitlines() if line.startswith(("import ", "from "))]
        imported = {line.split()[1] for line in lines}
        assert not imported & POSIX_ONLY, path
