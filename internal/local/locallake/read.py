"""Prints, as JSON, what PyIceberg and ClickHouse find in each Iceberg table that the argument describes."""
import datetime
import decimal
import json
import math
import os
import sys
import tempfile

# Neither reader may look for settings or credentials by itself.
os.environ.update(AWS_EC2_METADATA_DISABLED="true", AWS_DEFAULT_REGION="us-east-1")
# ClickHouse reads the files below its working directory, and tests keep their tables in the temporary one.
os.chdir(tempfile.gettempdir())

import pyarrow
from chdb import session
from pyiceberg.catalog.rest import RestCatalog
from pyiceberg.table import StaticTable

EPOCH = datetime.datetime(1970, 1, 1, tzinfo=datetime.timezone.utc)
clickhouse = session.Session()


def plain(value, kind):
    """Writes a value of an Iceberg type as a sink does for Kafka."""
    if isinstance(value, list):
        return [plain(element, kind.element_type) for element in value]
    if isinstance(value, bytes):
        return value.decode() if str(kind) == "string" else value.hex()
    if isinstance(value, datetime.datetime):
        return (value - EPOCH) // datetime.timedelta(milliseconds=1)
    if isinstance(value, decimal.Decimal):
        return format(value.normalize(decimal.Context(prec=38)), "f")
    if isinstance(value, float) and not math.isfinite(value):
        return json.dumps(value)
    return value


def rows_of(arrow, schema):
    kinds = {field.name: field.field_type for field in schema.fields}
    return [{name: plain(value, kinds[name]) for name, value in row.items()} for row in arrow.to_pylist()]


def read(place):
    if "Folder" in place:
        table = StaticTable.from_metadata(place["Folder"])
    else:
        keys = {"s3.endpoint": place["S3"], "s3.access-key-id": place["KeyID"], "s3.secret-access-key": place["Secret"], "s3.region": "us-east-1"}
        table = RestCatalog("lake", uri=place["Catalog"], token=place.get("Token"), **keys).load_table(place["Table"])
    location = table.location()
    if location.startswith("s3://"):
        source = "icebergS3('{S3}/{}', '{KeyID}', '{Secret}')".format(location.removeprefix("s3://"), **place)
    else:
        source = "icebergLocal('{}')".format(location.removeprefix("file://"))
    where = place.get("Where", "true")
    query = f"SELECT * FROM {source} WHERE {where} SETTINGS output_format_arrow_string_as_string = 0, use_iceberg_metadata_files_cache = 0"
    stream = clickhouse.query(query, "ArrowStream").bytes()
    schema = table.schema()
    scan = table.scan(where)
    return {
        "Rows": rows_of(scan.to_arrow(), schema),
        "ClickHouse": rows_of(pyarrow.ipc.open_stream(stream).read_all(), schema) if stream else [],
        "Types": {field.name: str(field.field_type) for field in schema.fields},
        "Partitions": ", ".join(f"{field.transform}({schema.find_column_name(field.source_id)})" for field in table.spec().fields),
        "Files": len(list(scan.plan_files())),
    }


print(json.dumps([read(place) for place in json.loads(sys.argv[1])]))
