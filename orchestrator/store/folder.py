"""The store's files. Each is written whole or not at all, so a crash loses no finished work."""

import uuid
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from orchestrator.store.schema import FORMAT_KEY, FORMAT_VERSION, MANIFEST, TRAINING
from workers.errors import InputError
from workers.files import write_atomically

UNITS, FAILURES, MANIFESTS = "units", "failures", "manifests"
TRAININGS, LOSSES, PERTURBATIONS = "trainings", "losses", "perturbations"

Rows = Iterable[Mapping[str, Any]]


@dataclass(frozen=True)
class Store:
    root: Path

    @classmethod
    def at(cls, location: str | PathLike[str]) -> "Store":
        """A store that may not exist yet."""
        root = Path(location).expanduser().absolute()
        if "s3:" in root.parts:
            raise InputError("store: S3 is not supported; use a folder")
        if not next(path for path in (root, *root.parents) if path.exists()).is_dir():
            raise InputError(f"{root}: a store is a folder, but a file is in the way")
        store = cls(root)
        for manifest in store.files(MANIFESTS)[-1:]:
            store._check_version(manifest)
        return store

    @classmethod
    def existing(cls, location: str | PathLike[str]) -> "Store":
        store = cls.at(location)
        if not store.files(MANIFESTS):
            raise InputError(f"{location}: no trackstress store here")
        return store

    def files(self, section: str) -> list[Path]:
        return sorted((self.root / section).glob("[!.]*.parquet"))

    def done_keys(self) -> set[str]:
        return {path.stem for path in self.files(UNITS)}

    def has(self, section: str, name: str) -> bool:
        return self._path(section, name).exists()

    def failure(self, key: str) -> str:
        return self.read(FAILURES, key, ["run"])["run"][0]["error"].as_py()

    def read(self, section: str, name: str, columns: list[str] | None = None) -> pa.Table:
        path = self._path(section, name)
        try:
            with path.open("rb") as file:
                return pq.ParquetFile(file).read(columns)
        except (OSError, pa.ArrowInvalid) as error:
            raise InputError(f"{path}: is damaged; delete it and run the job again") from error

    def write_done(self, key: str, table: pa.Table) -> None:
        self.write(UNITS, key, table)
        self._path(FAILURES, key).unlink(missing_ok=True)

    def write_failed(self, key: str, table: pa.Table) -> None:
        self.write(FAILURES, key, table)

    def write_manifest(self, units: Rows, trainings: Rows) -> str:
        """Returns the manifest's name. Names sort in the order of writing, whatever the clocks."""
        last = max((int(path.name[:8]) for path in self.files(MANIFESTS)), default=0)
        name = f"{last + 1:08d}-{uuid.uuid4().hex[:8]}"
        for section, rows, schema in (TRAININGS, trainings, TRAINING), (MANIFESTS, units, MANIFEST):
            table = pa.Table.from_pylist([{**row, "manifest": name} for row in rows], schema)
            if table.num_rows or section == MANIFESTS:
                self.write(section, name, table)
        return name

    def write(self, section: str, name: str, table: pa.Table) -> None:
        content = pa.BufferOutputStream()
        pq.write_table(table, content, compression="zstd")
        self.write_bytes(self._path(section, name), memoryview(content.getvalue()))

    def write_bytes(self, path: Path, content: bytes | memoryview) -> None:
        try:
            write_atomically(path, content)
        except OSError as error:
            raise InputError(f"{path}: cannot be written: {error.strerror}") from error

    def _path(self, section: str, name: str) -> Path:
        return self.root / section / f"{name}.parquet"

    def _check_version(self, manifest: Path) -> None:
        try:
            with manifest.open("rb") as file:
                version = int(pq.read_schema(file).metadata[FORMAT_KEY])
        except (OSError, pa.ArrowInvalid, KeyError, TypeError) as error:
            raise InputError(f"{manifest}: is damaged, or is not a trackstress file") from error
        if version > FORMAT_VERSION:
            raise InputError(
                f"{self.root}: has format {version}, but this trackstress reads up to "
                f"{FORMAT_VERSION}; upgrade it"
            )
