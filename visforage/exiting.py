"""A quick exit for the package's own processes."""

import gc
import sys


def skip_last_collection() -> None:
    """For `atexit`: collecting the libraries' objects at exit takes a second."""
    if "triton" not in sys.modules:  # PyTorch's compiler prints whatever is left as a leak
        gc.freeze()
