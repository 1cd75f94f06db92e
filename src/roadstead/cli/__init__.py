"""The commands, and the place where the parts are put together."""
