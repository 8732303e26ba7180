"""Queries in a forked child, for trackers that cannot be copied."""

import ctypes
import os
import signal
import sys
import traceback
import warnings
from collections.abc import Callable
from multiprocessing import Pipe
from typing import TypeVar

Result = TypeVar("Result")
TIMEOUT_SECONDS = 120
PR_SET_PDEATHSIG = 1


def in_child(call: Callable[[], Result]) -> Result:
    """The call must not use Ray, several torch threads or CUDA: none survives a fork."""
    receiver, sender = Pipe(duplex=False)
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
        child = os.fork()
    if child == 0:
        try:
            if sys.platform == "linux":  # an orphan would hide its actor's death from Ray
                ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, signal.SIGKILL)
            sender.send((call(), None))
        except BaseException:
            sender.send((None, traceback.format_exc()))
        finally:
            os._exit(0)
    sender.close()
    try:
        if not receiver.poll(TIMEOUT_SECONDS):
            raise TimeoutError(f"a forked query took over {TIMEOUT_SECONDS} seconds")
        result, error = receiver.recv()
    except EOFError:
        raise RuntimeError("the tracker crashed in a forked query") from None
    finally:
        receiver.close()
        os.kill(child, signal.SIGKILL)
        os.waitpid(child, 0)
    if error:
        raise RuntimeError(f"the tracker failed in a forked query:\n{error}")
    return result
