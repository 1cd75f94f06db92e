"""The server's side of evaluation: datasets, stored runs, jobs and monitors. It never imports the engine."""
