"""Data that leaves: exports to files, and traces forwarded to other systems."""
