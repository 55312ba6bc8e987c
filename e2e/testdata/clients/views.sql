-- The views that the other files here are answered from. Buckets are long, so that there are few parts to upload.

-- days
CREATE MATERIALIZED VIEW cdr_daily PROPERTIES ('bucketTimePeriod' = '365d') AS
SELECT DATETRUNC('DAY', ts) AS day_start, orgid, net, COUNT(*) AS calls, SUM(dur) AS total, MIN(dur) AS shortest, MAX(dur) AS longest, DISTINCTCOUNTHLL(cid) AS callers
FROM cdr GROUP BY 1, 2, 3

-- hours
CREATE MATERIALIZED VIEW cdr_hourly PROPERTIES ('bucketTimePeriod' = '365d') AS
SELECT DATETRUNC('HOUR', ts) AS hour_start, orgid, net, SUM(dur) AS total, MAX(dur) AS longest FROM cdr GROUP BY 1, 2, 3

-- minutes
CREATE MATERIALIZED VIEW cdr_minutely PROPERTIES ('bucketTimePeriod' = '365d') AS
SELECT DATETRUNC('MINUTE', ts) AS minute_start, orgid, net, SUM(dur) AS total FROM cdr GROUP BY 1, 2, 3

-- every row, which is never worth reading
CREATE MATERIALIZED VIEW cdr_rows PROPERTIES ('bucketTimePeriod' = '365d') AS
SELECT ts, orgid, net, region, cid, dur FROM cdr

-- days
CREATE MATERIALIZED VIEW cdr_t_daily PROPERTIES ('bucketTimePeriod' = '365d') AS
SELECT DATETRUNC('DAY', ts) AS day_start, orgid, net, COUNT(*) AS calls, SUM(dur) AS total, MIN(dur) AS shortest, MAX(dur) AS longest
FROM cdr_t GROUP BY 1, 2, 3

-- hours
CREATE MATERIALIZED VIEW cdr_t_hourly PROPERTIES ('bucketTimePeriod' = '365d') AS
SELECT DATETRUNC('HOUR', ts) AS hour_start, orgid, net, SUM(dur) AS total, MAX(dur) AS longest FROM cdr_t GROUP BY 1, 2, 3

-- minutes
CREATE MATERIALIZED VIEW cdr_t_minutely PROPERTIES ('bucketTimePeriod' = '365d') AS
SELECT DATETRUNC('MINUTE', ts) AS minute_start, orgid, net, SUM(dur) AS total FROM cdr_t GROUP BY 1, 2, 3

-- every row, which is never worth reading
CREATE MATERIALIZED VIEW cdr_t_rows PROPERTIES ('bucketTimePeriod' = '365d') AS
SELECT ts, orgid, net, region, cid, dur FROM cdr_t

-- some rows
CREATE MATERIALIZED VIEW cdr_wired PROPERTIES ('bucketTimePeriod' = '365d') AS
SELECT ts, orgid, dur FROM cdr WHERE net = 'eth'

-- callers
CREATE MATERIALIZED VIEW cdr_callers PROPERTIES ('bucketTimePeriod' = '365d') AS
SELECT DATETRUNC('DAY', ts) AS day_start, orgid, net, region, cid, SUM(dur) AS total FROM cdr GROUP BY 1, 2, 3, 4, 5

-- an expression as a key
CREATE MATERIALIZED VIEW cdr_lengths PROPERTIES ('bucketTimePeriod' = '365d') AS
SELECT DATETRUNC('DAY', ts) AS day_start, orgid, net, region, CASE WHEN dur > 300 THEN 'long' ELSE 'short' END AS kind, COUNT(*) AS calls
FROM cdr GROUP BY 1, 2, 3, 4, 5

-- a column derived from the time
CREATE MATERIALIZED VIEW cdr_derived PROPERTIES ('bucketTimePeriod' = '365d') AS
SELECT DATETRUNC('HOUR', ts) AS hour_start, ts_1h, orgid, net, region, COUNT(*) AS calls FROM cdr GROUP BY 1, 2, 3, 4, 5

-- sketches and a filtered count
-- before 1.2: skip
CREATE MATERIALIZED VIEW cdr_sketches PROPERTIES ('bucketTimePeriod' = '365d') AS
SELECT DATETRUNC('DAY', ts) AS day_start, orgid, net, region, DISTINCTCOUNTHLL(cid) AS callers, DISTINCTCOUNTHLLPLUS(cid) AS callers_plus,
PERCENTILETDIGEST(dur, 95) AS p95, COUNT(*) FILTER (WHERE dur > 300) AS long_calls FROM cdr GROUP BY 1, 2, 3, 4

-- null handling
-- before 1.2: skip
CREATE MATERIALIZED VIEW cdr_t_nulls PROPERTIES ('bucketTimePeriod' = '365d', 'nullHandlingEnabled' = 'true') AS
SELECT DATETRUNC('DAY', ts) AS day_start, orgid, net, SUM(dur) AS total FROM cdr_t GROUP BY 1, 2, 3

-- a key of a map
-- before 1.2: skip
CREATE MATERIALIZED VIEW cdr_tags PROPERTIES ('bucketTimePeriod' = '365d') AS
SELECT DATETRUNC('DAY', ts) AS day_start, tags['dc'] AS dc, orgid, net, region, SUM(dur) AS total FROM cdr GROUP BY 1, 2, 3, 4, 5
