"""Requests, events, their repair, and errors. No I/O."""
