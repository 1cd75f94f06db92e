"""Bundles: the files of an agent as one archive, addressed by content."""
