"""Secrets in the window: the Settings page (`page`), the form for one secret (`form`), and getting at the master key
(`unlocking`), which a run may need too.
"""
