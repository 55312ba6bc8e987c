-- Shapes that Cube's Pinot driver sends, assembled from its source.
-- It always asks for the multi-stage engine; the other knows no table aliases.

-- health check
-- expect: no_view
select 1

-- days in Tokyo
-- expect: unknown_column
-- multi-stage: view=cdr_t_hourly
SELECT CAST(dateTrunc('day', CAST(toDateTime("c".ts,'yyyy-MM-dd HH:mm:ss.SSS','Asia/Tokyo') AS TIMESTAMP)) AS TIMESTAMP) "c__ts_day", sum("c".dur) "c__dur" FROM cdr_t AS "c"
WHERE ("c".ts >= CAST('2026-02-28 15:00:00.000' AS TIMESTAMP) AND "c".ts <= CAST('2026-03-31 14:59:59.999' AS TIMESTAMP)) GROUP BY 1 ORDER BY 1 LIMIT 10000

-- days in UTC
-- expect: unknown_column
-- multi-stage: view=cdr_t_daily
SELECT CAST(dateTrunc('day', CAST(toDateTime("c".ts,'yyyy-MM-dd HH:mm:ss.SSS','UTC') AS TIMESTAMP)) AS TIMESTAMP) "c__ts_day", sum("c".dur) "c__dur" FROM cdr_t AS "c"
WHERE ("c".ts >= CAST('2026-02-01 00:00:00.000' AS TIMESTAMP) AND "c".ts <= CAST('2026-02-28 23:59:59.999' AS TIMESTAMP)) GROUP BY 1 ORDER BY 1 LIMIT 10000

-- the options of newer versions
-- expect: unknown_column
-- multi-stage: view=cdr_t_nulls
-- options: enableNullHandling=true;clientQueryId=$id;applicationName=cube;workloadName=cube
SELECT CAST(dateTrunc('day', CAST(toDateTime("c".ts,'yyyy-MM-dd HH:mm:ss.SSS','UTC') AS TIMESTAMP)) AS TIMESTAMP) "c__ts_day", sum("c".dur) "c__dur" FROM cdr_t AS "c"
WHERE ("c".ts >= CAST('2026-02-01 00:00:00.000' AS TIMESTAMP) AND "c".ts <= CAST('2026-02-28 23:59:59.999' AS TIMESTAMP)) GROUP BY 1 ORDER BY 1 LIMIT 10000

-- a filtered count and a sketch through a subquery
-- expect: unsupported_query
-- multi-stage: view=cdr_sketches
SELECT "c".net "c__net", count(1) FILTER (WHERE "c".dur > 300) "c__long", DistinctCountHLLPlus("c".cid) "c__users" FROM (SELECT * FROM cdr) AS "c" GROUP BY 1 LIMIT 10000

-- contains
-- expect: unknown_column
-- multi-stage: view=cdr_daily
SELECT count(*) "c__count" FROM cdr AS "c" WHERE LOWER("c".orgid) LIKE CONCAT('%', LOWER('RG'), '%') ESCAPE '\' LIMIT 10000

-- contains, and a bound on a metric
-- expect: unknown_column
-- multi-stage: not_worthwhile
SELECT count(*) "c__count" FROM cdr AS "c" WHERE LOWER("c".orgid) LIKE CONCAT('%', LOWER('RG'), '%') ESCAPE '\' AND "c".dur > CAST('5' AS DOUBLE) LIMIT 10000
