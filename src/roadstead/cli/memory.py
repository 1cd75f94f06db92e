"""How a server process treats its memory."""

import gc

_M_ARENA_MAX = -8


def before_loading() -> None:
    """Almost nothing that loading makes is garbage, and looking for it takes a fifth of the start."""
    import ctypes
    import platform

    gc.disable()
    if platform.libc_ver()[0] == "glibc":
        # Left alone, glibc gives each database thread a heap of its own, which stays as large as it ever was.
        ctypes.CDLL(None).mallopt(_M_ARENA_MAX, 1)


def after_loading() -> None:
    gc.freeze()
    gc.set_threshold(20_000, 20, 20)
    gc.enable()
