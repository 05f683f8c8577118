"""Health, metrics and reports."""
