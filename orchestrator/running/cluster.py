"""Starting a private Ray, or joining the user's."""

import logging
import os
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from unittest import mock

import ray

from workers.errors import InputError

OBJECT_STORE_BYTES = 2 << 30  # weights, indexes and messages; frames never pass through it


@contextmanager
def connect(address: str | None, cpus: int | None, own_code: Sequence[str] = ()) -> Iterator[None]:
    """A Ray that the caller has already started is used as it is, and left running."""
    with ExitStack() as stack:
        if not ray.is_initialized():
            if not address or address.startswith(("127.", "localhost:")):
                stack.enter_context(loopback_only())
            stack.callback(ray.shutdown)
            if address:
                _join(address, own_code)
            else:
                _start_embedded(cpus)
        yield


@contextmanager
def loopback_only() -> Iterator[None]:
    """By default Ray listens on every interface, finds its own address by way of a public DNS
    server, and starts an API server that probes for cloud metadata even with the dashboard off.
    """
    quiet = {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0", "RAY_USAGE_STATS_ENABLED": "0"}
    with (
        mock.patch.dict(os.environ, quiet),  # for Ray's own processes
        mock.patch("ray._private.ray_constants.ENABLE_RAY_CLUSTER", False),  # for this one
        mock.patch("ray._private.node.Node.start_api_server"),
    ):
        yield


def _start_embedded(cpus: int | None) -> None:
    import torch

    ray.init(
        address="local",
        num_cpus=cpus,
        num_gpus=None if torch.backends.cuda.is_built() else 0,
        include_dashboard=False,
        object_store_memory=OBJECT_STORE_BYTES,
        logging_level=logging.ERROR,
    )


def _join(address: str, own_code: Sequence[str]) -> None:
    try:
        runtime_env = {"py_modules": list(own_code)} if own_code else None
        ray.init(address=address, runtime_env=runtime_env, logging_level=logging.ERROR)
    except (ConnectionError, ValueError) as error:
        raise InputError(f"cannot join the Ray cluster at {address}: {error}") from error
