"""Procedural veneer on a belt, with the truth about every sheet."""
