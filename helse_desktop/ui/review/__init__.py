"""Reviewing a run's changes. `panel` is the whole of it: a `file_tree` beside a `page_view`, which shows one change as
a diff, a table, a pair of images or a few facts. What the person has ticked is kept in `choices`."""
