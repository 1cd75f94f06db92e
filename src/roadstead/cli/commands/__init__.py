"""Each module here adds its commands in `register(app)`."""
