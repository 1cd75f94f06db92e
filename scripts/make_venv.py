"""Make .venv with uv in it. Old Pythons must be able to parse this file, so that they can explain."""

import subprocess
import sys

OLDEST = (3, 11)

if sys.version_info < OLDEST:
    sys.exit(
        "Roadstead needs Python 3.11 or later, and this is Python " + sys.version.split()[0] + ".\n"
        "Name a newer one, as in: make demo PYTHON=python3.12"
    )

if subprocess.call([sys.executable, "-m", "venv", ".venv"]):
    sys.exit("Python could not make .venv. On Debian and Ubuntu, run: sudo apt install python3-venv")

pip = [".venv/bin/python", "-m", "pip", "--quiet", "--disable-pip-version-check"]
sys.exit(subprocess.call(pip + ["install", "-c", "constraints.txt", "uv"]))  # noqa: RUF005
