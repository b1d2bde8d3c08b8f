"""The page of a report, and the figures in it, from plain data."""
