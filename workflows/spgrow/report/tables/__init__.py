"""The report's tables, and their formats."""
