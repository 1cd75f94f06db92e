"""Backing up, restoring and moving an installation. A move is a backup that is restored at once."""
