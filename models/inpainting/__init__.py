"""Fills holes in pictures of wood. `registry` names the models; `tiling` runs one on a picture of any size."""
