"""Runs a fault campaign, and exits with 1 if a promise was broken. docs/nodes.md has the method."""

import argparse
import functools
import sys
from pathlib import Path

from benchmarks.faults import campaign

parser = argparse.ArgumentParser(prog="python -m benchmarks.faults", description=__doc__)
parser.add_argument("--seed", type=int, default=1)
parser.add_argument("--count", type=int, default=100, help="how many faults")
parser.add_argument("--database", choices=["sqlite", "postgresql"], default="sqlite")
parser.add_argument("--output", type=Path, help="a file for what the servers printed")
options = parser.parse_args()

planned = campaign.schedule(options.seed, options.count, options.database)
report = campaign.run(options.seed, planned, options.database, functools.partial(print, flush=True))
if options.output:
    options.output.write_text(report.servers_output)
print(f"\n{report.faults.total()} faults on {options.database}; the full disk was {report.full_disk_by}")
for name, count in sorted(report.faults.items()):
    print(f"{count:4} {name}")
print(f"{report.requests} requests, of which {report.succeeded} succeeded")
print(f"Service returned within {report.longest_recovery_seconds:.1f} s of each fault's end")
print(f"{len(report.breaches)} breaches", *report.breaches, sep="\n")
sys.exit(bool(report.breaches))
