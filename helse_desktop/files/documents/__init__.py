"""Workbooks and PDFs, which a run may have written, and whose parsers are too large to trust.

`reading` starts a process for each look at one. That is `parser`, which gives up what it can in `confinement` before
it reads a byte, and answers with nothing but text or pixels.
"""
