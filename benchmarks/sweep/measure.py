"""One use of trackstress in a process of its own, from the shell or from Python."""

import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import psutil

INTERFACES = ("shell", "python")
GLANCE_SECONDS = 0.1


class Cost(NamedTuple):
    seconds: float
    megabytes: float  # the peak of its largest process, which may be an actor


@dataclass(frozen=True)
class Call:
    verb: str
    arguments: Sequence[object]
    options: Mapping[str, object] = field(default_factory=dict)
    shell_only: Sequence[str] = ()
    in_python: str = "{}"  # where the command does more than the function of its name

    def command(self, interface: str) -> list[str]:
        arguments = list(map(str, self.arguments))
        options = {name: str(value) for name, value in self.options.items()}
        if interface == "shell":
            flags = [f"--{name}={value}" for name, value in options.items()]
            return ["-m", "orchestrator", self.verb, *arguments, *flags, *self.shell_only]
        call = self.in_python.format(f"{self.verb}(*{arguments}, **{options})")
        return ["-c", f"from orchestrator import *; {call}"]


def cost_of(call: Call, interface: str, folder: Path) -> Cost:
    """Outputs with relative names, and a cache that starts empty, go to `folder`."""
    with tempfile.TemporaryFile("w+") as errors:
        began, peak_kib = time.perf_counter(), 0
        process = psutil.Popen(
            [sys.executable, *call.command(interface)],
            cwd=folder,
            env=psutil.Process().environ() | {"TRACKSTRESS_CACHE": str(folder / "cache")},
            stdout=subprocess.DEVNULL,
            stderr=errors,
        )
        while process.poll() is None:
            with suppress(psutil.Error):
                peak_kib = max(peak_kib, *map(_peak_kib, [process, *process.children(True)]))
                process.wait(GLANCE_SECONDS)
        seconds = time.perf_counter() - began
        if process.returncode:
            errors.seek(0)
            raise RuntimeError(f"{call} failed:\n{errors.read()}")
    return Cost(seconds, peak_kib * 1024 / 1e6)


def print_growth(
    name: str, *calls: Call, prepare: Callable[[int, Path], object] | None = None
) -> None:
    """For a small call and a large one: seconds through each interface, and the shell's memory."""
    costs = {}
    for interface in INTERFACES:
        for size, call in enumerate(calls):
            with tempfile.TemporaryDirectory() as folder:
                if prepare:
                    prepare(size, Path(folder))
                costs[interface, size] = cost_of(call, interface, Path(folder))
    cells = [growth((costs[each, size].seconds for size in (0, 1)), "s") for each in INTERFACES]
    memory = growth((costs["shell", size].megabytes for size in (0, 1)), "MB", digits=0)
    print(f"{name:<22} shell {cells[0]}   python {cells[1]}   {memory}", flush=True)


def growth(figures: Iterable[float], unit: str, digits: int = 2) -> str:
    small, large = figures
    return f"{small:6.{digits}f} -> {large:6.{digits}f} {unit} ({large / small:4.1f} x)"


def _peak_kib(process: psutil.Process) -> int:
    """The kernel's high-water mark of resident memory, so no short peak is missed."""
    with suppress(OSError, IndexError):
        return int(Path(f"/proc/{process.pid}/status").read_text().split("VmHWM:")[1].split()[0])
    return 0
