"""An answer that runs on the project itself has two entries in history, and `undo last` reaches both."""

import os

ANSWER = """`lib.py`:
```python
NAME = "made"
```

`main.py`:
```python
import lib
open(lib.NAME, "w").close()
```
"""


def test_it_takes_back_what_the_run_wrote_and_then_the_answers_files(helse, project, tmp_path, jail):
    (project / "lib.py").write_text("mine")
    (answer := tmp_path / "answer.md").write_text(ANSWER)
    helse("run", "--yes", "--level", jail, "--mount", "read-write", str(answer))
    assert sorted(os.listdir(project)) == ["lib.py", "made", "main.py"]

    helse("undo", "last")
    assert sorted(os.listdir(project)) == ["lib.py", "main.py"]
    helse("undo", "last")
    assert {path.name: path.read_text() for path in project.iterdir()} == {"lib.py": "mine"}
    assert "nothing to undo" in helse("undo", "last").stderr
