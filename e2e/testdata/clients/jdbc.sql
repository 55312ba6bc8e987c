-- Shapes that Pinot's JDBC driver sends, assembled from its source.

-- a connection option
-- expect: view=cdr_t_nulls
-- before 1.2: null_handling
SET enableNullHandling=true;
SELECT orgid, SUM(dur) FROM cdr_t GROUP BY orgid LIMIT 1000000

-- parameters pasted in
-- expect: view=cdr_t_daily
SELECT COUNT(*) FROM cdr_t WHERE ts >= '2026-03-01 00:00:00' AND orgid = 'o''brien' LIMIT 1000000

-- an hourly series
-- expect: view=cdr_hourly
SELECT DATETRUNC('hour', ts), MAX(dur) FROM cdr WHERE ts >= 1769904000000 GROUP BY DATETRUNC('hour', ts) LIMIT 500
