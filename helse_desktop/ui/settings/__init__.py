"""The Settings dialog. Its own pages edit the person's settings file, and other panels can be added as pages."""
