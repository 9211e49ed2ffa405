"""Runs FILE in the box's interpreter: `helse_cell.py HOW FILE [ARG...]`.

HOW is `once` or `first`. With `first` the interpreter stays after its code, and the supervisor hands it more. This
process then stands for that first run, and ends as the code did.
"""

import _signal
import _socket
import os
import sys

ADDRESS = "interpreter"


def in_its_folder(act):
    """A socket's address is too short for some paths."""
    here = os.open(".", os.O_RDONLY)
    os.chdir(os.path.dirname(os.path.dirname(os.path.abspath(__file__))))
    try:
        act(ADDRESS)
    finally:
        os.fchdir(here)
        os.close(here)


def _forget(address):
    if os.path.lexists(address):
        os.unlink(address)


def _start():
    in_its_folder(_forget)
    ours, theirs = _socket.socketpair()
    pid = os.fork()
    if pid == 0:
        ours.close()
        __import__("helse_interpreter").serve(theirs, in_its_folder)
    theirs.close()
    for number in (_signal.SIGINT, _signal.SIGTERM):  # The interpreter gets them too.
        _signal.signal(number, _signal.SIG_IGN)
    code = ours.recv(1)
    if code:
        os._exit(code[0])
    status = os.waitpid(pid, 0)[1]
    if os.WIFSIGNALED(status):
        if os.WTERMSIG(status) != _signal.SIGKILL:
            _signal.signal(os.WTERMSIG(status), _signal.SIG_DFL)
        os.kill(os.getpid(), os.WTERMSIG(status))
    os._exit(os.WEXITSTATUS(status))


if __name__ == "__main__":
    how, sys.argv = sys.argv[1], sys.argv[2:]
    if how == "once":
        sys.exit(__import__("helse_interpreter").Interpreter().run())
    _start()
