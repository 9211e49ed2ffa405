"""Skipping a test whose scripts use a program that this machine lacks. Host and Jail have only the machine's own."""

import shutil

import pytest


def needs(*programs):
    missing = [program for program in programs if not shutil.which(program)]
    return pytest.mark.skipif(bool(missing), reason=f"This machine has no {' or '.join(missing)}.")
