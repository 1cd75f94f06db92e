"""Running a server over time: retention, erasure, collecting unused files, metrics and logs."""
