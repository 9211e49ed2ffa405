"""What a box is given so that the person's toolchains work in it."""

from __future__ import annotations

from dataclasses import dataclass, field
from pathlib import Path


@dataclass
class UserTools:
    path: list[Path] = field(default_factory=list)  # folders of PATH that come before the system's
    last_path: list[Path] = field(default_factory=list)  # those that come after
    commands: dict[str, Path] = field(default_factory=dict)  # single programs, for a box that gets no whole folder
    readable: list[Path] = field(default_factory=list)
    links: dict[Path, Path] = field(default_factory=dict)
    variables: dict[str, str] = field(default_factory=dict)
    # Files that can hold credentials, each with what takes its place if it lies in a folder that is shown.
    covers: dict[Path, bytes] = field(default_factory=dict)
    # The rest is by its path in the box's home.
    downloads: dict[str, Path] = field(default_factory=dict)
    emptied: list[str] = field(default_factory=list)  # folders among the downloads that stay out of sight
    home_files: dict[str, bytes] = field(default_factory=dict)
    can_overlay: bool = True  # Otherwise the downloads are read-only.
