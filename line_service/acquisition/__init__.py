"""The camera process: frames in, a numbered account of the belt out."""
