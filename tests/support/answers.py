"""Chat answers to test with, and a project in memory to lay them over."""

import posixpath

from helse_desktop.auditing.answers.changes import understand
from helse_desktop.auditing.answers.reading import read_answer
from helse_desktop.base.errors import InputError
from helse_desktop.files.tree import is_plain_path
from helse_desktop.model.answers import Choices

ANSWER = """First install these, or `pip install rich`:

```bash
$ python -m pip install -U "pandas>=2" -r more.txt  # quoted
$ npm install --save-dev @types/node
```

1. Define it:

   ```scss
   def double(n):
       return n * 2
   ```

2. Call it:

   ~~~
   >>> for n in (1, 2):
   ...     print(double(n))
   2
   4
   ~~~

Run it with:
```sh
python double.py
```
Output:
```
[2, 4]
```
"""


def fenced(code, label=""):
    return f"```{label}\n{code}\n```\n"


class Files:
    """A project that is only a mapping."""

    def __init__(self, files=()):
        self.files = {path: data.encode() if isinstance(data, str) else data for path, data in dict(files).items()}

    def resolve(self, path):
        if not is_plain_path(path := posixpath.normpath(path)):
            raise InputError(f"{path} leads outside the project.")
        return path

    def read(self, path):
        return self.files.get(path)

    def paths(self):
        return list(self.files)


def understood(text, files=(), earlier="", **choices):
    return understand(read_answer(text), Files(files), Choices(**choices), earlier)
