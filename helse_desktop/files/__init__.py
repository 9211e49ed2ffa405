"""The project's files: staging a copy, finding what a run changed, applying that and undoing it.

`copy_cache` hands a run a `staged_copy`, which `kept_copy` keeps in step with the project. Afterwards `collecting`
turns the difference into a `change_set`, which `change_store` keeps. `planning` and `undoing` decide what must be
written, as a `draft`, and `transaction` writes it, all or nothing. `line_diff`, `patch` and `pages` describe changes.
Dates, attributes and hard links pass from `origins` and `metadata_changes`, when collecting, to `inheriting`, when
planning. A tree that a run has written is hostile, so files are reached through `tree` and `scanning`, which follow no
link.
"""
