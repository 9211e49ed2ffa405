"""Databases, web search and attached servers in Settings, and the calls that were made to them."""
