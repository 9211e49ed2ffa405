"""All that a face may name of the core: plain types and constants, and functions that check, read or word something.

There is a module for each subject, so that a command loads only its own. Whatever changes anything is a method of a
service, and does not belong here.
"""
