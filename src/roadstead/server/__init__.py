"""HTTP: routes, authentication of requests, and event streams."""
