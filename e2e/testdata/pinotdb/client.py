"""Uses Pinot through pinotdb as Superset does, and prints what it saw as JSON.

Usage: client.py BROKER_URL CONTROLLER_URL SQL [STATEMENT]...
"""

import json
import sys
from urllib.parse import urlsplit

import pinotdb
import sqlalchemy

broker_url, controller_url, query, *statements = sys.argv[1:]
broker = urlsplit(broker_url)

cursor = pinotdb.connect(host=broker.hostname, port=broker.port, path="/query/sql", timeout=120).cursor()
for statement in statements:
    cursor.execute(statement).fetchall()
rows = cursor.execute(query).fetchall()
seen = {
    "DBAPI": repr([[column[0] for column in cursor.description], rows]),
    "View": cursor.raw_query_response["response"].get("materializedViewQueried", ""),
}

engine = sqlalchemy.create_engine(f"pinot://{broker.netloc}/query/sql?controller={controller_url}/")
with engine.connect() as connection:
    seen["SQLAlchemy"] = repr(connection.exec_driver_sql(query).all())
inspector = sqlalchemy.inspect(engine)
seen["Tables"] = inspector.get_table_names()
if view := seen["View"].removesuffix("_OFFLINE"):
    seen["Columns"] = sorted(column["name"] for column in inspector.get_columns(view))
    with engine.connect() as connection:
        table = sqlalchemy.Table(view, sqlalchemy.MetaData(), autoload_with=engine)
        seen["FirstDay"] = str(connection.execute(sqlalchemy.select(table.c.d).order_by(table.c.d).limit(1)).scalar())
json.dump(seen, sys.stdout)
