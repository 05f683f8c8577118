"""Plain data and errors, which every other level shares. Lengths are in mm, in the sheet's own frame."""
