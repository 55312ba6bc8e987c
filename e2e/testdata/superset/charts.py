"""Starts Superset, asks for the data of four charts through each database, and prints them, a database to a line.

Usage: charts.py FOLDER TABLE SQLALCHEMY_URI...
"""

import json
import os
import sys
from pathlib import Path

folder, table, *uris = sys.argv[1:]

config = Path(folder, "superset_config.py")
config.write_text(f"""
SECRET_KEY = "only for this test, which keeps nothing"
SQLALCHEMY_DATABASE_URI = "sqlite:///{folder}/superset.db"
WTF_CSRF_ENABLED = False
LOG_LEVEL = "WARNING"
""")
os.environ.update(SUPERSET_CONFIG_PATH=str(config), SUPERSET_HOME=folder)

from flask_appbuilder import Model
from superset import appbuilder, db, security_manager
from superset.app import create_app

app = create_app()
with app.app_context():
    Model.metadata.create_all(db.engine)  # much quicker than the migrations
    appbuilder.add_permissions(update_perms=True)
    security_manager.sync_role_definitions()
    security_manager.add_user("admin", "Test", "User", "admin@example.com", security_manager.find_role("Admin"), "admin")
client = app.test_client()
headers = {}


def call(method, path, body=None):
    reply = client.open("/api/v1/" + path, method=method, json=body, headers=headers)
    if reply.status_code >= 300:
        sys.exit(f"{method} {path}: {reply.status_code} {reply.text}")
    return reply.json


def metric(aggregate):
    return {"expressionType": "SIMPLE", "aggregate": aggregate, "column": {"column_name": "amount"}, "label": aggregate}


def series(grain):
    axis = {"columnType": "BASE_AXIS", "expressionType": "SQL", "sqlExpression": "ts", "label": "ts", "timeGrain": grain}
    return {"columns": [axis, "city"], "metrics": [metric("SUM")]}


RANGE = {"col": "ts", "op": "TEMPORAL_RANGE", "val": "2026-02-23T09:30:00 : 2026-02-27T00:00:00"}
CHARTS = [
    {"metrics": [metric("AVG")]},
    {"columns": ["city"], "metrics": [metric("SUM"), "count"], "orderby": [[metric("SUM"), False]]},
    series("P1D"),
    series("P1W"),
]

headers["Authorization"] = "Bearer " + call("POST", "security/login", {"username": "admin", "password": "admin", "provider": "db"})["access_token"]
for number, uri in enumerate(uris):
    database = call("POST", "database/", {"database_name": f"pinot{number}", "sqlalchemy_uri": uri})["id"]
    dataset = call("POST", "dataset/", {"database": database, "table_name": table})["id"]
    charts = []
    for chart in CHARTS:
        query = chart | {"filters": [RANGE], "row_limit": 1000}
        result = call("POST", "chart/data", {"datasource": {"id": dataset, "type": "table"}, "queries": [query], "force": True})["result"][0]
        charts.append(sorted(json.dumps(row) for row in result["data"]))
    print("results:", json.dumps(charts))
