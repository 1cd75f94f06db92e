"""Starts a worker in any interpreter: `python boot.py DESCRIPTOR SOURCE`.

The agent's environment need not have Roadstead. The package is loaded from where this file lies, and none
of the server's other packages come with it.
"""

import gc
import importlib.util
import sys
from pathlib import Path

if __name__ == "__main__":
    gc.disable()
    here = Path(__file__).resolve().parent
    sys.path[:] = [entry for entry in sys.path if Path(entry).resolve() != here]
    spec = importlib.util.spec_from_file_location("roadstead", here.parent / "__init__.py")
    assert spec and spec.loader
    sys.modules["roadstead"] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(sys.modules["roadstead"])

    from roadstead.worker.main import main

    descriptor, source = sys.argv[1:]
    del sys.argv[1:]
    main(int(descriptor), source)
