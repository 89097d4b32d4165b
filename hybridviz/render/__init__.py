"""Showing a log and its findings: as terminal text, and as pictures."""
