-- the fact table by its foreign keys
CREATE MATERIALIZED VIEW taped_daily REFRESH MANUAL PROPERTIES ('bucketTimePeriod' = '3d') AS
SELECT DATETRUNC('DAY', ts) AS day_start, shop, item, SUM(qty) AS sold, MAX(price) AS dearest FROM taped_sales GROUP BY 1, 2, 3

-- many groups
CREATE MATERIALIZED VIEW taped_buyers REFRESH MANUAL AS SELECT buyer, SUM(price) AS takings FROM taped_sales GROUP BY 1

-- an inner join, in which shops repeat and drop rows, and items do not
CREATE MATERIALIZED VIEW taped_inner REFRESH MANUAL PROPERTIES ('bucketTimePeriod' = '3d') AS
SELECT DATETRUNC('DAY', f.ts) AS day_start, s.region, s.land, i.kind, f.paid, COUNT(*) AS n, SUM(f.qty * i.weight) AS carried, MIN(f.price) AS cheapest
FROM taped_sales f JOIN taped_shops s ON f.shop = s.id JOIN taped_items i ON f.item = i.label GROUP BY 1, 2, 3, 4, 5

-- an outer join
CREATE MATERIALIZED VIEW taped_outer REFRESH MANUAL PROPERTIES ('bucketTimePeriod' = '3d') AS
SELECT DATETRUNC('DAY', f.ts) AS day_start, s.area, f.channel, SUM(f.price) AS takings FROM taped_sales f LEFT JOIN taped_shops s ON f.shop = s.id GROUP BY 1, 2, 3
