"""The private git repository that a box gets in place of the project's own.

`repositories` is the way in. It has `locating` find the real repository, and `source` keep a cleaned form of it in the
cache, with `history`, `baseline`, `index` and `settings` as its parts. `mirror` puts that into the copy, and `commits`
reads back what a run committed. A repository's configuration can name programs, so git is never run in a project's
repository or a box's. It runs in a `view`: a folder of ours with copies of their refs, and no configuration of theirs.
"""
