-- Shapes that pinot-client-go sends, assembled from its source.

-- no limit
-- expect: view=cdr_daily
SELECT orgid, SUM(dur) FROM cdr GROUP BY orgid

-- no limit, and more groups than the default
-- expect: view=cdr_daily
-- cut: any groups will do
SELECT orgid, net, SUM(dur) FROM cdr GROUP BY orgid, net

-- a time with milliseconds
-- expect: view=cdr_t_daily
SELECT COUNT(*) FROM cdr_t WHERE ts >= '2026-03-01 08:30:00.000'

-- a quoted big number
-- expect: not_worthwhile
SELECT COUNT(*) FROM cdr_t WHERE ts >= '2026-03-01 08:30:00.000' AND dur > '12345678901234567890'

-- GORM
-- expect: view=cdr_daily
SELECT count(*) FROM "cdr" WHERE "cdr"."orgid" = 'org1'
