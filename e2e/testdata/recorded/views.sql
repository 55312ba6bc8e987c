-- days
CREATE MATERIALIZED VIEW recorded_daily PROPERTIES ('bucketTimePeriod' = '4d') AS
SELECT DATETRUNC('DAY', ts) AS day_start, shop, channel, SUM(units) AS sold, MIN(units) AS least_sold, MAX(units) AS most_sold, AVG(price) AS mean_price,
VAR_POP(price) AS spread, BOOL_AND(paid) AS all_paid, BOOL_OR(paid) AS any_paid, SUM(units) FILTER (WHERE price > 5) AS sold_dear,
DISTINCTCOUNTHLL(buyer) AS buyers, DISTINCTCOUNTHLLPLUS(buyer, 10) AS buyers_plus, DISTINCTCOUNTTHETASKETCH(buyer) AS buyers_theta,
PERCENTILEKLL(units, 50) AS median_units
FROM recorded_sales GROUP BY 1, 2, 3

-- hours
CREATE MATERIALIZED VIEW recorded_hourly PROPERTIES ('bucketTimePeriod' = '4d') AS
SELECT DATETRUNC('HOUR', ts) AS hour_start, shop, channel, SUM(units) AS sold FROM recorded_sales GROUP BY 1, 2, 3

-- null handling
CREATE MATERIALIZED VIEW recorded_nulls PROPERTIES ('bucketTimePeriod' = '4d', 'nullHandlingEnabled' = 'true') AS
SELECT DATETRUNC('DAY', ts) AS day_start, shop, channel, COUNT(price) AS priced, SUM(price) AS total, MIN(price) AS lowest, AVG(price) AS mean_price
FROM recorded_sales GROUP BY 1, 2, 3

-- some rows
CREATE MATERIALIZED VIEW recorded_west PROPERTIES ('bucketTimePeriod' = '4d') AS
SELECT ts, buyer, units FROM recorded_sales WHERE shop = 'west'
