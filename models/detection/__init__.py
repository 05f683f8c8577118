"""Finds and names defects: a cheap scan of the whole sheet, then a close look at each candidate."""
