"""The Jail level: `layout` is what a jail sees, `tools` says it to bubblewrap or nsjail, and `backend` starts it."""
