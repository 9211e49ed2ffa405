"""Helse Desktop: run code that an AI wrote."""
