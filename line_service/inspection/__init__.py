"""Picture to plan, and plan to templates. No sockets and no files."""
