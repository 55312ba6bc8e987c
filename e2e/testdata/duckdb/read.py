"""Prints, as JSON, the types and the rows of each folder of Parquet files that is named."""
import json
import sys

import duckdb


def read(folder):
    files = duckdb.sql("SELECT * EXCLUDE (decant_bucket) FROM read_parquet(?, hive_partitioning = true)", params=[folder + "/*/*.parquet"])
    types = dict(zip(files.columns, map(str, files.types)))
    as_json = {"TIMESTAMP WITH TIME ZONE": 'epoch_ms("{}")', "BLOB": 'lower(hex("{}"))', "FLOAT": '"{}"::VARCHAR::DOUBLE',
               "TIMESTAMP WITH TIME ZONE[]": '[epoch_ms(t) FOR t IN "{}"]'}
    rows = files.select(", ".join(as_json.get(kind, '"{}"').format(name) for name, kind in types.items())).fetchall()
    return {"types": types, "rows": [dict(zip(types, row)) for row in rows]}


print(json.dumps([read(folder) for folder in sys.argv[1:]]))
