"""The Python that holds the variables. It runs a plain script as Python itself would, and cells through IPython."""

import _socket
import io
import marshal
import os
import stat
import sys
from _frozen_importlib_external import SourceFileLoader

CELLS = ".cells"  # the ending of a file that holds cells
_LOOK_EVERY_S = 2


class Interpreter:
    def __init__(self):
        self._launcher = sys.modules["__main__"]  # Its functions are still running.
        self.main = sys.modules["__main__"] = type(sys)("__main__")
        self.main.__builtins__ = sys.modules["builtins"]
        if sys.version_info < (3, 14):
            self.main.__annotations__ = {}
        self._shell = None
        self._own_path = list(sys.path)
        script = os.environ.get("HELSE_SCRIPT")
        if not sys.argv[0].endswith(CELLS):
            sys.path[0] = os.path.dirname(os.path.realpath(sys.argv[0]))
        else:
            sys.path[0] = os.path.dirname(script) if script else ""
            if script and not script.lower().endswith(".ipynb"):
                self.main.__file__ = script

    def run(self):
        """Run the file that `sys.argv` names, and return the exit code."""
        try:
            if not sys.argv[0].endswith(CELLS):
                return self._run_script(os.path.abspath(sys.argv[0]))
            try:
                shell = self.shell()
            except ImportError as error:
                version = ".".join(map(str, sys.version_info[:2]))
                problem = f"Cells need IPython. This Python {version} has none, and cannot use Helse's own ({error})."
                sys.exit(f"{problem}\nModuleNotFoundError: No module named 'IPython'")
            return shell.run_file(sys.argv[0])
        except SystemExit as leaving:
            if leaving.code is None or isinstance(leaving.code, int):
                return (leaving.code or 0) & 255
            sys.stderr.write(f"{leaving.code}\n")
            return 1

    def shell(self):
        if self._shell is None:
            __import__("helse_spare_ipython").install()
            # A file of the project, such as code.py, must not stand in for a module that IPython needs.
            path, own = sys.path[:], ("", os.getcwd(), os.environ.get("PWD"), sys.path[0])
            sys.path[:] = [self._own_path[0], *(folder for folder in path if folder not in own)]
            try:
                self._shell = __import__("helse_ipython").start(self.main)
            finally:
                sys.path[:] = path
        return self._shell

    def _run_script(self, path):
        self.main.__file__, self.main.__cached__ = path, None
        self.main.__loader__ = SourceFileLoader("__main__", path)
        try:
            with open(path, "rb") as file:
                code = compile(file.read(), path, "exec", dont_inherit=True)
            exec(code, vars(self.main))
        except SystemExit:
            raise
        except BaseException as error:
            error.__traceback__ = error.__traceback__.tb_next
            sys.excepthook(type(error), error, error.__traceback__)
            return 130 if isinstance(error, KeyboardInterrupt) else 1
        return 0


def serve(first_link, in_its_folder):
    """Never returns. A plain script that has left work for Python's exit gets that exit, and so keeps nothing."""
    pid, is_plain, given = os.getpid(), not sys.argv[0].endswith(CELLS), dict(os.environ)
    interpreter, inherited = Interpreter(), _files_being_written()
    code = interpreter.run()
    if os.getpid() != pid or (is_plain and (_has_company() or _files_being_written() - inherited)):
        sys.exit(code)
    listener, addresses = _socket.socket(_socket.AF_UNIX), []
    in_its_folder(lambda address: (listener.bind(address), addresses.append(os.path.abspath(address))))
    listener.listen(1)
    own = _identity_of(addresses[0])
    listener.settimeout(_LOOK_EVERY_S)
    os.setsid()  # or the end of the first run's terminal would end it
    _finish(interpreter, first_link, code)
    with __import__("contextlib").suppress(ImportError):  # The next cell says so.
        interpreter.shell().warm_up()  # while the person reads
    while _identity_of(addresses[0]) == own:  # until its box has gone, or a newer interpreter has taken its place
        try:
            link = _socket.socket(fileno=listener._accept()[0])
        except (OSError, KeyboardInterrupt):
            continue
        link.setblocking(True)
        given = _take_over(link, given)
        code = interpreter.run()
        if os.getpid() != pid:
            sys.exit(code)
        _finish(interpreter, link, code)
    os._exit(0)


def _identity_of(path):
    return os.lstat(path).st_ino if os.path.lexists(path) else None


def _take_over(link, earlier):
    """Take a run's streams, arguments and variables. Those that the code has set itself stay."""
    streams = link.recvmsg(1, _socket.CMSG_SPACE(12))[1][0][2]
    for target in range(3):
        fd = int.from_bytes(streams[4 * target : 4 * target + 4], sys.byteorder)
        os.dup2(fd, target)
        os.close(fd)
    sys.stdin = open(0, encoding=sys.__stdin__.encoding, closefd=False)  # noqa: SIM115
    sys.argv, given = marshal.loads(b"".join(iter(lambda: link.recv(65536), b"")))
    for name in {*earlier, *given} - {"TMPDIR"}:
        if name not in given:
            if name != "LC_CTYPE":  # Python sets that one itself, where the locale is C.
                os.environ.pop(name, None)
        elif given[name] != earlier.get(name):
            os.environ[name] = given[name]
    __import__("helse_figures").start_over()
    link.sendall(os.getpid().to_bytes(4, sys.byteorder))
    return given


def _finish(interpreter, link, code):
    __import__("helse_figures").close_all()
    for thing in (*vars(interpreter.main).values(), sys.stdout, sys.stderr):
        try:
            if issubclass(type(thing), io.IOBase):
                thing.flush()
        except (OSError, ValueError):
            continue
    nowhere = os.open(os.devnull, os.O_RDWR)
    for target in range(3):
        os.dup2(nowhere, target)
    os.close(nowhere)
    link.sendall(bytes([code]))
    link.close()


def _has_company():
    """Whether another thread or a child process is still there."""
    try:
        while os.waitpid(-1, os.WNOHANG)[0]:
            pass
    except ChildProcessError:
        return len(sys._current_frames()) > 1
    return True


def _files_being_written():
    import fcntl

    found = set()
    for fd in map(int, os.listdir("/proc/self/fd" if os.path.isdir("/proc/self/fd") else "/dev/fd")):
        try:
            if stat.S_ISREG(os.fstat(fd).st_mode) and fcntl.fcntl(fd, fcntl.F_GETFL) & (os.O_WRONLY | os.O_RDWR):
                found.add(fd)
        except OSError:
            continue
    return found
