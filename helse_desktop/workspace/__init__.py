"""The project's files: staging a copy, finding what a run changed, applying that and undoing it."""
