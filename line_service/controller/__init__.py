"""The controller: it owns the state of the line, and never decodes a frame."""
