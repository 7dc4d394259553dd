"""For Lookalike's own processes. A program that imports the library keeps its own settings."""

import atexit
import gc
import threading

_STARTING_SECONDS = 2.0


def start_quickly() -> None:
    """Python would spend a third of a short command looking for garbage among imported modules."""
    gc.disable()
    timer = threading.Timer(_STARTING_SECONDS, gc.enable)
    timer.daemon = True
    timer.start()
    atexit.register(gc.freeze)
