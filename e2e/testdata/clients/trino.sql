-- Shapes that Trino's connector sends, assembled from its source.

-- quoted numbers
-- expect: view=cdr_daily
SELECT "orgid", sum("dur"), count(*) FROM cdr WHERE (("ts" >= '1772323200000' AND "ts" < '1772409600000')) AND ("orgid" IN ('org1', 'org2')) GROUP BY "orgid" LIMIT 50001

-- approximate distinct count
-- expect: view=cdr_daily
SELECT distinctcounthll("cid") FROM cdr WHERE ("orgid" = 'org1') LIMIT 50001

-- exact distinct count
-- expect: view=cdr_callers
SELECT distinctcount("cid") FROM cdr WHERE ("orgid" = 'org1') LIMIT 50001

-- a type suffix, a quoted number in HAVING and an offset
-- expect: view=cdr_daily
SELECT "orgid", max("dur") AS "m" FROM cdr_OFFLINE GROUP BY "orgid" HAVING ((max("dur") > '9')) ORDER BY max("dur") DESC LIMIT 1, 3

-- an option that changes the rows
-- expect: unsupported_option
SET skipUpsert = 'true'; SELECT "orgid", max("dur") AS "m" FROM cdr_REALTIME GROUP BY "orgid" HAVING ((max("dur") > '9')) ORDER BY max("dur") DESC LIMIT 1, 3
