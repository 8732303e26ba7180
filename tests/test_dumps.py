import csv
import io
import json

import duckdb
import pyarrow as pa
from hypothesis import given
from hypothesis import strategies as st

from orchestrator.reports.dumps import write_csv, write_json

texts = st.text(st.sampled_from('=+-@\t\r\n",\\ aé'), min_size=1)
numbers = st.floats(allow_nan=False, allow_infinity=False)


def dumped(write, table):
    write(table, out := io.StringIO(newline=""))
    return out.getvalue()


@given(st.lists(st.tuples(texts, numbers), max_size=4))
def test_values_come_back_exactly_and_no_cell_is_a_formula(pairs):
    rows = [{"=text": text, "number": number} for text, number in pairs]
    table = pa.Table.from_pylist(rows, pa.schema({"=text": pa.string(), "number": pa.float64()}))
    assert json.loads(dumped(write_json, table)) == rows
    header, *read = csv.reader(io.StringIO(dumped(write_csv, table), newline=""))
    assert header == ["'=text", "number"]
    defused = [("'" * (text[0] in "=+-@\t\r") + text, number) for text, number in pairs]
    assert [(text, float(number)) for text, number in read] == defused


def test_duckdbs_other_types():
    sql = """SELECT [sum(2), NULL] AS sums, ['nan'::double] AS odd, '=1'::ENUM('=1') AS kind,
             TIMESTAMP '2020-01-02 03:04:05' AS time, NULL::double AS nothing"""
    table = duckdb.sql(sql).to_arrow_table()
    (row,) = json.loads(dumped(write_json, table))
    assert list(row.values()) == [[2, None], [None], "=1", "2020-01-02T03:04:05", None]
    assert (
        dumped(write_csv, table).splitlines()[1] == """"[2, NULL]",[nan],'=1,2020-01-02 03:04:05,"""
    )
