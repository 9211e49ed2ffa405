"""The supervisor, which runs inside every box.

Helse sends these modules down the box's stdin at start, so they use only the standard library of Python 3.8 and
import nothing else of Helse. The supervisor starts a command, relays its streams and the box's connections over its
own stdio, watches the limits, and exits when its stdin closes, which is what removes the box after a crash.

It shares the box with untrusted code, so the host checks whatever it sends and keeps the time limit as well.
"""
