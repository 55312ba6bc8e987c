-- Shapes that StarTree's Metabase driver sends, assembled from its source.

-- a summary
-- expect: view=cdr_daily
SELECT "orgid", COUNT(*) AS count, SUM("dur") AS sum FROM cdr WHERE ("orgid" != 'org2' AND "ts" BETWEEN 1769904000000 AND 1772323200000) GROUP BY "orgid" ORDER BY "orgid" asc

-- a breakout that has lost its time unit
-- expect: not_worthwhile
SELECT "ts", AVG("dur") AS avg FROM cdr GROUP BY "ts" ORDER BY "ts" asc LIMIT 500

-- a page of rows
-- expect: not_worthwhile
-- cut: any rows will do
SELECT "orgid", "dur" FROM cdr WHERE NOT "orgid" = 'org1' LIMIT 200, 100

-- a page of the rows that a projection keeps
-- expect: view=cdr_wired
-- cut: any rows will do
SELECT "orgid", "dur" FROM cdr WHERE "net" = 'eth' AND NOT "orgid" = 'org1' LIMIT 20, 10
