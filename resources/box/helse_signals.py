"""While a run is observed, a signal can interrupt `stat` and its like, which it never does outside. So try again.

Nothing is changed until the code handles a signal that may come often.
"""

import _signal


class _Standing:
    """Stands for a built-in function. Unlike a function of Python's, it does not become a method of a class."""

    def __init__(self, real):
        self.__wrapped__, self.__doc__, self.__module__ = real, real.__doc__, real.__module__
        self.__name__ = self.__qualname__ = real.__name__

    def __call__(self, *args, **kwargs):
        if self.__name__ == "signal" and args[1:] and args[0] in (1, 10, 12, 14, 17, 26, 27, 28) and callable(args[1]):
            _try_again_from_now_on()
        doubts = 4 if self.__name__ == "access" else 0  # It does not say why it fails.
        while True:
            try:
                if (answer := self.__wrapped__(*args, **kwargs)) or not doubts:
                    return answer
                doubts -= 1
            except InterruptedError:
                pass

    def __hash__(self):
        return hash(self.__wrapped__)

    def __eq__(self, other):
        return other is self or other is self.__wrapped__

    def __reduce__(self):
        return self.__name__


def _try_again_from_now_on():
    import os
    import posix

    for name in ("stat", "lstat", "access", "listdir", "scandir", "chdir", "mkdir", "rename", "replace"):
        if not isinstance(real := getattr(posix, name), _Standing):
            setattr(posix, name, _Standing(real))
            if getattr(os, name) is real:
                setattr(os, name, getattr(posix, name))


def install():
    _signal.signal = _Standing(_signal.signal)
