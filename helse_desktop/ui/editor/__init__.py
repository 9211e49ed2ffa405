"""Editing code.

`code_edit` is the text area, with `highlighter`, `typing_aids` and `stand_ins` behind it. A `document` ties one to a
file, `tabs` holds the documents, and `drafts` keeps their unsaved text on disk.
"""
