"""Judging answers: the engine, its judges, datasets and runs."""
