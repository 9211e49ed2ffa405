"""Follows JavaScript and TypeScript with tree-sitter."""
