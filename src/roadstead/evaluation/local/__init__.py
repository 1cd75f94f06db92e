"""Judges that run on this machine, with no language model and no key."""
