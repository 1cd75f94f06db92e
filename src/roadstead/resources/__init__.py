"""What agents use: models, indexes and tool connections."""
