-- What Pinot 0.11 cannot run. A query with no "expect" note is for the multi-stage engine alone.
-- After a change here, record again: go test ./e2e -run TestRecorded -record

-- names and types
-- expect: view=recorded_daily
SELECT shop, COUNT(*), SUM(units), MIN(units), MAX(units), AVG(units), AVG(price) FROM recorded_sales WHERE ts >= 1771804800000 AND ts < 1772064000000 GROUP BY shop ORDER BY shop

-- ragged edges, two views and a late segment
-- expect: view=recorded_daily
SELECT DATETRUNC('DAY', ts) AS d, SUM(units) AS sold FROM recorded_sales WHERE ts > 1771827000000 AND ts <= 1772280900000 GROUP BY DATETRUNC('DAY', ts) ORDER BY d

-- integer division
-- expect: view=recorded_daily
SELECT shop, SUM(units) / COUNT(*), SUM(units) * 1.0 / COUNT(*) FROM recorded_sales GROUP BY shop ORDER BY 1

-- empty values
-- expect: view=recorded_daily
SELECT COUNT(*), SUM(units), MIN(units), AVG(price) FROM recorded_sales WHERE shop = 'absent' AND ts >= 1771804800000 AND ts < 1772064000000

-- offset
-- expect: view=recorded_daily
SELECT shop, channel, SUM(units) FROM recorded_sales GROUP BY shop, channel ORDER BY shop, channel LIMIT 3 OFFSET 2

-- no limit
-- expect: view=recorded_daily
SELECT DATETRUNC('DAY', ts) AS d, shop, COUNT(*) FROM recorded_sales GROUP BY 1, 2 ORDER BY 1, 2

-- HAVING and ORDER BY on what is not selected
-- expect: view=recorded_daily
SELECT shop, MAX(units) FROM recorded_sales GROUP BY shop HAVING COUNT(*) > 200 ORDER BY SUM(units) DESC

-- CASE and CAST over aggregates
-- expect: view=recorded_daily
SELECT shop, CASE WHEN SUM(units) > 1000 THEN 'big' ELSE 'small' END, CAST(SUM(units) AS DOUBLE) FROM recorded_sales GROUP BY shop ORDER BY shop

-- a sum under a condition on a key
-- expect: view=recorded_daily
SELECT SUM(CASE WHEN channel = 'web' THEN units ELSE 0 END), COUNT(DISTINCT shop) FROM recorded_sales WHERE ts > 1771827000000 AND ts <= 1772280900000

-- Superset's bucket
-- expect: view=recorded_daily
SELECT CAST(DATE_TRUNC('WEEK', CAST(ts AS TIMESTAMP)) AS TIMESTAMP), SUM(units) FROM recorded_sales WHERE ts >= 1771804800000 AND ts < 1772064000000 GROUP BY CAST(DATE_TRUNC('WEEK', CAST(ts AS TIMESTAMP)) AS TIMESTAMP)

-- Cube's days in Tokyo
-- multi-stage: view=recorded_hourly
SELECT CAST(dateTrunc('day', CAST(toDateTime("s".ts,'yyyy-MM-dd HH:mm:ss.SSS','Asia/Tokyo') AS TIMESTAMP)) AS TIMESTAMP) "s__day", sum("s".units) "s__units"
FROM recorded_sales AS "s" GROUP BY 1 ORDER BY 1 LIMIT 10000

-- DISTINCT
-- expect: view=recorded_daily
SELECT DISTINCT shop FROM recorded_sales WHERE ts > 1771827000000 AND ts <= 1772280900000 ORDER BY shop

-- a subquery that projects and filters
-- multi-stage: view=recorded_daily
SELECT place, SUM(units) FROM (SELECT ts, shop AS place, units FROM recorded_sales WHERE channel <> 'web') AS v WHERE ts > 1771827000000 AND ts <= 1772280900000 GROUP BY place ORDER BY place

-- WITH
-- multi-stage: view=recorded_daily
WITH web AS (SELECT * FROM recorded_sales WHERE channel = 'web') SELECT shop, COUNT(*) FROM web GROUP BY shop ORDER BY shop

-- rows from a projection
-- expect: view=recorded_west
SELECT ts, buyer, units FROM recorded_sales WHERE shop = 'west' AND units > 4 ORDER BY ts DESC LIMIT 6

-- variance and deviation
-- expect: view=recorded_daily
SELECT shop, VAR_POP(price), VAR_SAMP(price), STDDEV_POP(price), STDDEV_SAMP(price) FROM recorded_sales WHERE ts > 1771827000000 AND ts <= 1772280900000 GROUP BY shop ORDER BY shop

-- BOOL_AND and BOOL_OR
-- expect: view=recorded_daily
SELECT shop, BOOL_AND(paid), BOOL_OR(paid) FROM recorded_sales WHERE ts > 1771827000000 AND ts <= 1772280900000 GROUP BY shop ORDER BY shop

-- FILTER, stored and on a key
-- expect: view=recorded_daily
SELECT shop, SUM(units) FILTER (WHERE price > 5), COUNT(*) FILTER (WHERE channel = 'web'), COUNT(*) FROM recorded_sales WHERE ts > 1771827000000 AND ts <= 1772280900000 GROUP BY shop ORDER BY shop

-- distinct sketches
-- expect: view=recorded_daily
SELECT DISTINCTCOUNTHLL(buyer), DISTINCTCOUNTHLLPLUS(buyer, 10), DISTINCTCOUNTTHETASKETCH(buyer) FROM recorded_sales WHERE ts > 1771827000000 AND ts <= 1772280900000

-- KLL
-- expect: view=recorded_daily
SELECT PERCENTILEKLL(units, 50), PERCENTILEKLL(units, 90) FROM recorded_sales WHERE shop = 'west' AND ts > 1771827000000 AND ts <= 1772280900000

-- an exact count is not estimated
-- expect: aggregate_missing
SELECT COUNT(DISTINCT buyer) FROM recorded_sales WHERE shop = 'north'

-- nulls as defaults
-- expect: view=recorded_daily
SELECT channel, COUNT(price), AVG(price) FROM recorded_sales GROUP BY channel ORDER BY channel

-- null keys
-- expect: view=recorded_nulls
-- options: enableNullHandling=true;serverReturnFinalResult=false
SELECT channel, COUNT(*), COUNT(price), SUM(price) FROM recorded_sales WHERE ts > 1771827000000 AND ts <= 1772280900000 GROUP BY channel ORDER BY channel

-- a group of nulls alone
-- expect: view=recorded_nulls
-- options: enableNullHandling=true;serverReturnFinalResult=false
SELECT shop, SUM(price), MIN(price), AVG(price), COUNT(price) FROM recorded_sales GROUP BY shop ORDER BY SUM(price) DESC

-- IS NULL on a key
-- expect: view=recorded_nulls
-- options: enableNullHandling=true;serverReturnFinalResult=false
SELECT COUNT(*), SUM(price) FROM recorded_sales WHERE channel IS NULL AND ts >= 1771804800000 AND ts < 1772064000000

-- a comparison leaves out nulls
-- expect: view=recorded_nulls
-- options: enableNullHandling=true;serverReturnFinalResult=false
SELECT COUNT(price), SUM(price) FROM recorded_sales WHERE channel <> 'web'

-- empty values with null handling
-- expect: view=recorded_nulls
-- options: enableNullHandling=true;serverReturnFinalResult=false
SELECT COUNT(price), SUM(price), MIN(price) FROM recorded_sales WHERE shop = 'absent' AND ts >= 1771804800000 AND ts < 1772064000000

-- nulls that a lone server loses
-- expect: view=recorded_nulls
-- options: enableNullHandling=true
SELECT shop, SUM(price) FROM recorded_sales GROUP BY shop ORDER BY shop
