"""Every route but those that call an agent. The application includes the `router` of each module here."""
