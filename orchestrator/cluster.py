"""Starting a private Ray, or joining the user's, and deciding what each worker gets."""

import logging
import os
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any, NamedTuple
from unittest import mock

import ray

from workers.actor import Post
from workers.device import Device
from workers.errors import InputError

MAX_ATTEMPTS = 3  # for work whose actor dies
OBJECT_STORE_BYTES = 1 << 30  # weights and messages only; frames never pass through it
# While one actor's attacks think, another's batch runs.
ACTORS_PER_GPU = 2


class Placement(NamedTuple):
    workers: int
    device: Device
    gpus_each: float
    import_folders: Sequence[str]

    def start(self, actor_class: Any, *arguments: Any) -> Any:
        actor = actor_class.options(num_cpus=1, num_gpus=self.gpus_each)
        return actor.remote(Post(self.device, 1, self.import_folders), *arguments)


@contextmanager
def connect(
    address: str | None,
    workers: int | None,
    import_folders: Sequence[str] = (),
    own_code: Sequence[str] = (),
) -> Iterator[Placement]:
    """A Ray that the caller has already started is used as it is, and left running."""
    with ExitStack() as stack:
        if not ray.is_initialized():
            if not address or address.startswith(("127.", "localhost:")):
                stack.enter_context(loopback_only())
            stack.callback(ray.shutdown)
            if address:
                _join(address, own_code)
            else:
                _start_embedded(workers)
        yield Placement(*_place(workers), import_folders)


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


def _start_embedded(workers: int | None) -> None:
    ray.init(
        address="local",
        num_cpus=workers,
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


def _place(workers: int | None) -> tuple[int, Device, float]:
    resources = ray.cluster_resources()
    cpus, gpus = int(resources.get("CPU", 0)), int(resources.get("GPU", 0))
    if (workers or 1) > cpus:
        raise InputError(f"{workers or 1} workers need a CPU each, but the cluster has {cpus}")
    if not (gpus and _torch_has_cuda()):
        return workers or cpus, Device(), 0
    workers = workers or min(cpus, gpus * ACTORS_PER_GPU)
    per_gpu = -(-workers // gpus)
    return workers, Device.gpu(), 1 / per_gpu


def _torch_has_cuda() -> bool:
    import torch

    return torch.backends.cuda.is_built()
