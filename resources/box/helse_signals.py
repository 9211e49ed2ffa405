"""While a run is observed, a signal can interrupt `stat` and its like, which it never does outside.

So a call that may have been interrupted is made once more, with signals held back.
Nothing is changed until the code handles a signal. SIGINT does not count: asyncio handles it in every program.
"""

import _signal

_SQLITES_WORDS = ("unable to open database file",)


class _Standing:
    """Stands for a built-in function. Unlike a function of Python's, it does not become a method of a class."""

    def __init__(self, real):
        self.__wrapped__, self.__doc__, self.__module__ = real, real.__doc__, real.__module__
        self.__name__ = self.__qualname__ = real.__name__

    def __call__(self, *args, **kwargs):
        if self.__name__ == "signal" and args[1:] and args[0] != _signal.SIGINT and callable(args[1]):
            _try_again_from_now_on()
        mask = None
        while True:
            try:
                if mask is not None:
                    _signal.pthread_sigmask(_signal.SIG_BLOCK, _signal.valid_signals())
                answer = self.__wrapped__(*args, **kwargs)
                if answer or mask is not None or self.__name__ != "access":  # It does not say why it fails.
                    return answer
            except BaseException as error:
                if mask is not None or not (isinstance(error, InterruptedError) or error.args == _SQLITES_WORDS):
                    error.__traceback__ = error.__traceback__.tb_next  # From Python 3.11, that hides this frame.
                    raise
            finally:
                if mask is not None:
                    _signal.pthread_sigmask(_signal.SIG_SETMASK, mask)
            mask = _signal.pthread_sigmask(_signal.SIG_BLOCK, ())

    def __hash__(self):
        return hash(self.__wrapped__)

    def __eq__(self, other):
        return other is self or other is self.__wrapped__

    def __reduce__(self):
        return self.__name__


def _try_again_from_now_on():
    import os
    import posix
    import sys

    for name in ("stat", "lstat", "access", "listdir", "scandir", "chdir", "mkdir", "rename", "replace"):
        _stand_in(name, posix, os)
    if "sqlite3.dbapi2" in sys.modules:
        _stand_in("connect", *map(sys.modules.get, ("_sqlite3", "sqlite3.dbapi2", "sqlite3")))


def _stand_in(name, source, *importers):
    real = getattr(source, name, None)
    if type(real) is type(len):
        standing = _Standing(real)
        for module in (source, *importers):
            if getattr(module, name, None) is real:
                setattr(module, name, standing)


def install():
    _signal.signal = _Standing(_signal.signal)
