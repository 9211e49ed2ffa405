"""The `helse` command. One module holds each group of commands, and `main` loads only the one that is used."""
