"""Merging units' small files into packs.

A pack is complete before any file in it is deleted, and readers prefer packs. So the store is
right at every moment, however compaction ends.
"""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import NamedTuple

import pyarrow as pa

from orchestrator.store.folder import PACKS, UNITS, Store, file_of
from orchestrator.store.schema import KEYS_KEY, UNIT
from workers.hashing import digest

PACK_ROWS = 1_000_000
FILES_AT_ONCE = 32


class Compaction(NamedTuple):
    units: int
    packs: int


def compact_store(store: Store) -> Compaction:
    loose = store.names(UNITS)
    packed = set().union(*store.packs().values())
    packs = 0
    with ThreadPoolExecutor(8) as threads:

        def delete(keys: list[str]) -> None:
            list(threads.map(store.storage.delete, (file_of(UNITS, key) for key in keys)))

        delete([key for key in loose if key in packed])  # left by an earlier, broken compaction
        for tables in _groups(store, [key for key in loose if key not in packed], threads):
            keys = list(tables)
            metadata = UNIT.metadata | {KEYS_KEY: " ".join(keys).encode()}
            pack = pa.concat_tables(tables.values()).replace_schema_metadata(metadata)
            # Dictionaries only slow down columns of measurements.
            store.write(
                PACKS, digest(keys), pack, row_group_size=1 << 17, use_dictionary=["key", "event"]
            )
            delete(keys)
            packs += 1
    return Compaction(len(loose), packs)


def _groups(
    store: Store, keys: list[str], threads: ThreadPoolExecutor
) -> Iterator[dict[str, pa.Table]]:
    tables: dict[str, pa.Table] = {}
    for first in range(0, len(keys), FILES_AT_ONCE):
        some = keys[first : first + FILES_AT_ONCE]
        tables.update(
            zip(some, threads.map(partial(store.read_unit, columns=UNIT.names), some), strict=True)
        )
        if some[-1] == keys[-1] or sum(map(len, tables.values())) >= PACK_ROWS:
            yield tables
            tables = {}
