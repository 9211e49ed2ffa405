"""Runs FILE in the box's interpreter: `helse_cell.py HOW FILE [ARG...]`.

HOW is `once`, `first` or `next`. With `first` the interpreter stays after its code, and `next` hands it more. This
process stands for each such run: the interpreter takes over its streams and variables, and it ends as the code did.
"""

import _signal
import _socket
import marshal
import os
import sys

ADDRESS = "interpreter"
_GONE = "The interpreter has ended, and its variables are gone.\n"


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


def _hand_over():
    link, code = _socket.socket(_socket.AF_UNIX), b""
    try:
        in_its_folder(link.connect)
        streams = b"".join(fd.to_bytes(4, sys.byteorder) for fd in range(3))
        link.sendmsg([b"\0"], [(_socket.SOL_SOCKET, _socket.SCM_RIGHTS, streams)])
        link.sendall(marshal.dumps((sys.argv, dict(os.environ))))
        link.shutdown(_socket.SHUT_WR)
        pid = int.from_bytes(link.recv(4), sys.byteorder)
        if pid:
            _signal.signal(_signal.SIGINT, lambda *_: os.killpg(pid, _signal.SIGINT))
            _signal.signal(_signal.SIGTERM, lambda *_: os.killpg(pid, _signal.SIGKILL))
            code = link.recv(1)
    except OSError:
        pass
    if not code:
        in_its_folder(_forget)
        sys.stderr.write(_GONE)
    os._exit(code[0] if code else 1)


if __name__ == "__main__":
    how, sys.argv = sys.argv[1], sys.argv[2:]
    if how == "once":
        sys.exit(__import__("helse_interpreter").Interpreter().run())
    _start() if how == "first" else _hand_over()
