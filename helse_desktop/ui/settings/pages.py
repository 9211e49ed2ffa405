"""Which settings are on which page, and what is said about each."""

from __future__ import annotations

from dataclasses import dataclass

from helse_desktop.languages import Language
from helse_desktop.ui.settings.fields import Field


@dataclass(frozen=True)
class Page:
    title: str
    icon: str
    groups: dict[str, tuple[Field, ...]]  # by heading


_LEVELS = (
    ("auto", "Docker, or else Jail"),
    ("docker", "Docker"),
    ("jail", "Jail"),
    ("bwrap", "Jail: bubblewrap"),
    ("nsjail", "Jail: nsjail"),
    ("e2b", "E2B (in the cloud)"),
    ("host", "Host (no isolation)"),
)
_MOUNTS = (
    ("review", "A copy, to review"),
    ("read-only", "A read-only copy"),
    ("read-write", "The project itself"),
    ("none", "None"),
)
_LANGUAGES = (("auto", "Detect"), *((language.value, language.label) for language in Language))
_THEMES = (("system", "Follow the system"), ("light", "Light"), ("dark", "Dark"))
_MODES = (("standard", "Always"), ("auto", "When there is a risk"))

PAGES = (
    Page(
        "General",
        "settings",
        {
            "Appearance": (Field("theme", "The colours of the window.", _THEMES),),
            "History": (
                Field("history_runs", "Over all projects. 0 is no limit."),
                Field("history_days", "Older runs go. 0 is no limit."),
            ),
        },
    ),
    Page(
        "Runs",
        "play",
        {
            "Isolation": (
                Field("level", "Where code runs unless you choose otherwise.", _LEVELS),
                Field("mount", "What the code gets of your project.", _MOUNTS),
                Field("allow_host", "Reachable through the gateway, and logged.", placeholder="None"),
                Field("network", "Any host and protocol. Nothing is logged."),
                Field("database", "The ones that every run may read, by name.", placeholder="None"),
                Field("tool", "Web tools and attached servers that every run may call.", placeholder="None"),
            ),
            "Before a run": (
                Field("language", "For code that does not say what it is.", _LANGUAGES),
                Field("validation", "Limits and allowed imports hold either way."),
                Field("allow_imports", "Python modules, with commas between them.", placeholder="All"),
                Field("mode", "For the command line.", _MODES),
            ),
        },
    ),
    Page(
        "Limits",
        "cpu",
        {
            "For each run": (
                Field("timeout", "The run is ended after this long."),
                Field("memory", "For all of its processes together."),
                Field("processes", "Threads count too."),
                Field("disk", "How much it may write."),
                Field("max_output", "Below this, long output is only shortened."),
                Field("max_code_length", "A longer script is refused."),
            )
        },
    ),
    Page(
        "Docker",
        "container",
        {
            "Containers": (
                Field("image", "For projects that have none of their own."),
                Field("runtime", "Such as runsc, for gVisor.", placeholder="The engine's own"),
                Field("keep", "Leave each container after its run, to inspect it."),
            ),
            "Building": (
                Field("registry_image", "Pulled as helse-sandbox instead of building it.", placeholder="None"),
                Field("build_network", "For image builds and package installs.", placeholder="The engine's own"),
            ),
        },
    ),
)
