"""Serve, log, review and evaluate MLflow agents on your own machines."""
