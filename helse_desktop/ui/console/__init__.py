"""A program's output, live or replayed.

`transcript` turns a stream of text into bounded, styled lines without touching Qt. `view` shows those
lines a frame at a time, and `locations` finds the places in a traceback that can be clicked.
"""
