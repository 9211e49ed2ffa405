"""The language of terminals: `codes` tells a program's text from its codes, and `styles` reads the colour codes."""
