"""Ways to reach an endpoint from other programs. Each goes through the one invoke path."""
