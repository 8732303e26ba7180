"""SQL over a store."""

import glob
from collections.abc import Iterator
from importlib.resources import files

import duckdb
import pyarrow as pa

from orchestrator.scoring.table import SCORES, score_table
from orchestrator.store.folder import FAILURES, LOSSES, MANIFESTS, TRAININGS, UNITS, Store
from orchestrator.store.records import Cell, read_cells
from orchestrator.store.schema import LOSS, MANIFEST, TRAINING, UNIT
from workers.errors import InputError

# By default DuckDB downloads extensions, and reads Python variables as tables.
PRIVATE: dict[str, str | bool | int | float | list[str]] = {
    "autoinstall_known_extensions": False,
    "python_enable_replacements": False,
}
SCHEMAS = {MANIFESTS: MANIFEST, UNITS: UNIT, FAILURES: UNIT, TRAININGS: TRAINING, LOSSES: LOSS}


class Views:
    def __init__(self, store: Store, only_manifest: str | None = None) -> None:
        self._connection = duckdb.connect(config=PRIVATE)
        self._connection.execute("SET enable_progress_bar = false")
        self._has_scores = False
        self._connection.register("scores", SCORES.empty_table())
        try:
            for section, schema in SCHEMAS.items():
                paths = store.files(section)
                if only_manifest and section == MANIFESTS:
                    paths = [path for path in paths if path.stem == only_manifest]
                self._expose(f"stored_{section}", [glob.escape(str(p)) for p in paths], schema)
            self._connection.execute(files(__package__).joinpath("views.sql").read_text())
        except duckdb.Error as error:
            raise InputError(f"{store.root}: {error}") from error

    def query(self, sql: str) -> pa.Table:
        if not sql.strip("; \t\n"):
            raise InputError("the SQL is empty")
        if "scores" in sql.lower() and not self._has_scores:  # scoring reads every frame
            self._connection.register("scores", score_table(self.cells()))
            self._has_scores = True
        return self._fetch(sql)

    def cells(self) -> Iterator[Cell]:
        return read_cells(self._fetch)

    def _fetch(self, sql: str) -> pa.Table:
        try:
            answer = self._connection.sql(sql)
            return pa.table({}) if answer is None else answer.to_arrow_table()  # COPY has no rows
        except duckdb.Error as error:
            raise InputError(str(error)) from error

    def _expose(self, name: str, paths: list[str], schema: pa.Schema) -> None:
        if paths:
            # A folder named like `rms=8` must not turn into a column.
            self._connection.read_parquet(paths, hive_partitioning=False).create_view(name)
        else:
            self._connection.register(name, schema.empty_table())
