"""`python -m helse_desktop` is `helse`."""

from helse_desktop.cli.main import main

main()
