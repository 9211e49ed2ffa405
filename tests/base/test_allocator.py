import os
import subprocess
import sys

import pytest

PROGRAM = """
import ctypes, sys, threading
from helse_desktop.base.allocator import share_one_heap

if sys.argv[1] == "shared":
    share_one_heap()
together = threading.Barrier(4)
threads = [threading.Thread(target=lambda: (bytes(5000), together.wait())) for _ in range(4)]
for thread in threads:
    thread.start()
for thread in threads:
    thread.join()
ctypes.CDLL(None).malloc_stats()
"""


@pytest.mark.parametrize(
    ("mode", "chosen", "heaps"), [("plain", {}, 5), ("shared", {}, 1), ("shared", {"MALLOC_ARENA_MAX": "3"}, 3)]
)
def test_threads_share_one_heap_unless_the_person_chose_a_number(mode, chosen, heaps):
    environ = {name: value for name, value in os.environ.items() if name not in ("MALLOC_ARENA_MAX", "GLIBC_TUNABLES")}
    command = [sys.executable, "-c", PROGRAM, mode]
    done = subprocess.run(command, env=environ | chosen, capture_output=True, text=True, check=True)
    assert done.stderr.count("Arena ") == heaps


FRAGMENTED = """
import psutil
from helse_desktop.base.allocator import hand_back_free_memory
blocks = [bytes([1]) * 50_000 for _ in range(2000)]
del blocks[:-1]
before = psutil.Process().memory_info().rss
hand_back_free_memory()
print((before - psutil.Process().memory_info().rss) >> 20)
"""


def test_free_memory_below_an_object_that_stays_goes_back_to_the_system():
    assert int(subprocess.check_output([sys.executable, "-c", FRAGMENTED])) > 80
