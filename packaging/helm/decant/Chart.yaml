apiVersion: v2
name: decant
description: Materialized views for Apache Pinot, as a proxy
type: application
version: 0.1.0
