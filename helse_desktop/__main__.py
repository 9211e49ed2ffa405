"""`python -m helse_desktop` is `helse`."""

from helse_desktop.cli.entry import main

main()
