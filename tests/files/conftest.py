import os
import tempfile
from pathlib import Path

import pytest

from helse_desktop.files.tree import remove_tree
from tests.files.bench import Bench

NOBODY = 65534


@pytest.fixture
def bench(tmp_path):
    yield Bench(tmp_path)
    remove_tree(tmp_path / "helse")  # pytest's own clean-up cannot remove a very deep tree.


@pytest.fixture
def ordinary_bench():
    """A bench used by someone whom permissions bind, which they do not for root."""
    import fcntl  # noqa: F401  The interpreter's files may be closed to that user.

    import psutil  # noqa: F401

    is_root = os.geteuid() == 0
    if is_root:
        os.setresuid(NOBODY, NOBODY, 0)
    try:
        folder = Path(tempfile.mkdtemp(dir="/tmp"))
        yield Bench(folder)
        remove_tree(folder)
    finally:
        if is_root:
            os.setresuid(0, 0, 0)
