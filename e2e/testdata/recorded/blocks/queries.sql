-- The views hold the days up to 1772323200000, and the fact table has one more.

-- a running total
-- expect: view=taped_daily
SELECT DATETRUNC('DAY', ts) AS d, SUM(SUM(qty)) OVER (ORDER BY DATETRUNC('DAY', ts)) FROM taped_sales GROUP BY 1 ORDER BY 1

-- a rank among many groups, which are packed
-- expect: view=taped_buyers
SELECT * FROM (SELECT buyer, RANK() OVER (ORDER BY SUM(price) DESC) AS place FROM taped_sales GROUP BY buyer) r WHERE place <= 3 ORDER BY place, buyer

-- a share of the total
-- expect: view=taped_daily
SELECT item, SUM(qty) * 1.0 / (SELECT SUM(qty) FROM taped_sales WHERE ts < 1772236800000) FROM taped_sales WHERE ts < 1772236800000 GROUP BY item

-- a built day joined to one that is not built
-- expect: view=taped_daily
SELECT a.shop, a.n, b.n FROM (SELECT shop, SUM(qty) AS n FROM taped_sales WHERE ts < 1771891200000 GROUP BY shop) a
JOIN (SELECT shop, SUM(qty) AS n FROM taped_sales WHERE ts >= 1772323200000 GROUP BY shop) b ON a.shop = b.shop ORDER BY 1

-- a set operation with a block that has no rows
-- expect: view=taped_daily
SELECT item, MAX(price) FROM taped_sales WHERE ts < 1772236800000 GROUP BY item UNION ALL SELECT item, MAX(price) FROM taped_sales WHERE ts < 1772236800000 AND shop = 77 GROUP BY item

-- an outer aggregate of timestamps
-- expect: view=taped_daily
WITH days AS (SELECT CAST(DATETRUNC('DAY', ts) AS TIMESTAMP) AS d, SUM(qty) AS n FROM taped_sales WHERE ts < 1772236800000 GROUP BY 1) SELECT MAX(d), AVG(n) FROM days

-- a test for nulls, which Pinot moves to the table
-- expect: null_handling
SELECT * FROM (SELECT shop, SUM(qty) FROM taped_sales GROUP BY shop) v WHERE shop IS NULL

-- a dimension with missing, null and repeated keys
-- expect: view=taped_daily
SELECT s.region, SUM(f.qty), COUNT(*), AVG(f.qty), MAX(f.price) FROM taped_sales f LEFT JOIN taped_shops s ON f.shop = s.id WHERE f.ts < 1772236800000 GROUP BY s.region

-- an anti join
-- expect: view=taped_daily
SELECT f.item, SUM(f.qty) FROM taped_sales f WHERE f.ts < 1772236800000 AND NOT EXISTS (SELECT 1 FROM taped_shops s WHERE s.id = f.shop) GROUP BY f.item

-- a subquery that only Pinot knows to be correlated
-- expect: unsupported_query
SELECT item, SUM(qty) FROM taped_sales WHERE ts < 1772236800000 AND EXISTS (SELECT 1 FROM taped_shops WHERE id = shop) GROUP BY item

-- the view's join, in another order
-- expect: view=taped_inner
SELECT region, SUM(weight * qty), MIN(price) FROM taped_items, taped_shops, taped_sales WHERE id = shop AND label = item AND kind = 'toy' AND ts < 1772236800000 GROUP BY region

-- a ragged edge and a new segment, from the tables
-- expect: view=taped_inner
SELECT DATETRUNC('DAY', ts), paid, COUNT(*) FROM taped_sales JOIN taped_shops ON shop = id JOIN taped_items ON item = label WHERE ts >= 1771827000000 GROUP BY 1, 2

-- fewer tables than the view
-- expect: view=taped_inner
SELECT region, paid, COUNT(*) FROM taped_sales JOIN taped_shops ON shop = id WHERE ts < 1772236800000 GROUP BY 1, 2

-- fewer tables, but the join that is left out repeats rows
-- expect: column_missing
SELECT kind, paid, COUNT(*) FROM taped_sales JOIN taped_items ON item = label WHERE ts < 1772236800000 GROUP BY 1, 2

-- more tables than the view
-- expect: view=taped_inner
SELECT continent, SUM(qty * weight) FROM taped_sales JOIN taped_shops ON shop = id JOIN taped_items ON item = label JOIN taped_lands ON land = code WHERE ts < 1772236800000 GROUP BY 1

-- an outer join
-- expect: view=taped_outer
SELECT area, channel, SUM(price) FROM taped_sales LEFT JOIN taped_shops ON shop = id WHERE ts < 1772236800000 GROUP BY 1, 2 ORDER BY 1 DESC, 2

-- an inner join from an outer one
-- expect: view=taped_outer
SELECT channel, SUM(price) FROM taped_sales JOIN taped_shops ON shop = id WHERE ts < 1772236800000 GROUP BY 1

-- a count by CASE of no rows, which is NULL under two joins
-- expect: column_missing
SELECT SUM(CASE WHEN area = 20 THEN 1 ELSE 0 END) FROM taped_sales JOIN taped_shops ON shop = id JOIN taped_items ON item = label WHERE ts < 1772236800000 AND area > 1000

-- a query that Pinot can plan only with LIMIT 0
-- expect: query_failed
SELECT id FROM taped_shops WHERE area * 100 < (SELECT COUNT(*) FILTER (WHERE s.region <> 'north') FROM taped_shops s JOIN taped_sales f ON s.id = f.shop WHERE f.ts < 1772236800000)
