"""Roadstead against MLflow's own servers, on one workload, in one run: `make bench`."""
