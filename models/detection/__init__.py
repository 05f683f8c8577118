"""Finds and names defects: a cheap proposal network on the whole sheet, then a classifier on each candidate."""
