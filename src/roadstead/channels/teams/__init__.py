"""Microsoft Teams and the other Bot Framework channels. Only `activities` and `connector` need the extra."""
