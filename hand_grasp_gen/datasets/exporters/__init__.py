"""Data sets, written for other tools."""
