"""Follows shell text with tree-sitter, and knows what common commands do. Only `walker` needs the parser."""
