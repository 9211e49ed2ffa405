"""Running Bash."""

from __future__ import annotations

import re

from helse_desktop.runs.launch import BoxFiles
from helse_desktop.runs.plan import Plan, Script
from helse_desktop.runs.runtimes import python
from helse_desktop.runs.runtimes.base import Placement, Runtime, required_tool
from helse_desktop.runs.working_files import WorkingFiles

_ASKS_WHERE_IT_IS = re.compile(r"(?:dirname|realpath|readlink)[^\n]*\$\{?0|\$\{0%|BASH_SOURCE")
# As in `#!/bin/bash -eu`. Only the options of `set` that change how a script runs, and never what is run.
_SHELL_OPTIONS = re.compile(
    r"#![^\n]{0,100}?\b(?:ba)?sh((?:[ \t]+-[aefuvxCE]*(?:[aefuvxCE]|o[ \t]+pipefail))+)[ \t]*\r?\n"
)


class Bash(Runtime):
    def needs_project_folder(self, script: Script, copy: WorkingFiles) -> bool:
        return not script.is_command and bool(_ASKS_WHERE_IT_IS.search(script.code))

    async def interpreter(self, script: Script, placement: Placement, box_files: BoxFiles) -> tuple[str, ...]:
        shebang = _SHELL_OPTIONS.match(script.code)
        return required_tool(box_files.box, "bash"), *(shebang[1].split() if shebang else ())

    def is_own_module(self, plan: Plan, package: str) -> bool:
        return python.RUNTIME.is_own_module(plan, package)  # A shell script's packages are pip's.


RUNTIME = Bash()
