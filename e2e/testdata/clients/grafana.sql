-- Shapes that StarTree's Grafana plugin sends, assembled from its source.

-- health check
-- expect: no_view
SELECT 1

-- series by dimension, with a trailing option
-- expect: view=cdr_minutely
-- ties: 2
SELECT "orgid", DATETIMECONVERT("ts",'1:MILLISECONDS:EPOCH','1:MILLISECONDS:EPOCH','5:MINUTES') AS "__time", SUM("dur") AS "__metric" FROM "cdr"
WHERE "ts" >= 1769904000000 AND "ts" < 1772323200000 AND ("orgid" = 'org1' OR "orgid" = 'org2') GROUP BY "orgid", "__time" ORDER BY "__time" DESC LIMIT 100000; SET timeoutMs=60000;

-- a day as 24 hours
-- expect: view=cdr_daily
SELECT DATETIMECONVERT("ts",'1:MILLISECONDS:EPOCH','1:MILLISECONDS:EPOCH','24:HOURS') AS "__time", SUM("dur") AS "__metric" FROM "cdr" WHERE "ts" >= 1769904000000 AND "ts" < 1772323200000 GROUP BY "__time" ORDER BY "__time" DESC LIMIT 100000;

-- a width that does not divide a day
-- expect: view=cdr_hourly
SELECT DATETIMECONVERT("ts",'1:MILLISECONDS:EPOCH','1:MILLISECONDS:EPOCH','7:HOURS') AS "__time", SUM("dur") AS "__metric" FROM "cdr" WHERE "ts" >= 1769922000000 AND "ts" < 1772316000000 GROUP BY "__time" ORDER BY "__time" DESC LIMIT 100000;

-- a width in seconds that is whole minutes
-- expect: view=cdr_minutely
SELECT DATETIMECONVERT("ts",'1:MILLISECONDS:EPOCH','1:MILLISECONDS:EPOCH','120:SECONDS') AS "__time", SUM("dur") AS "__metric" FROM "cdr" WHERE "ts" >= 1769904000000 AND "ts" < 1772323200000 GROUP BY "__time" ORDER BY "__time" DESC LIMIT 100000;

-- a width under a minute
-- expect: not_worthwhile
SELECT DATETIMECONVERT("ts",'1:MILLISECONDS:EPOCH','1:MILLISECONDS:EPOCH','30:SECONDS') AS "__time", SUM("dur") AS "__metric" FROM "cdr" WHERE "ts" >= 1769904000000 AND "ts" < 1772323200000 GROUP BY "__time" ORDER BY "__time" DESC LIMIT 100000;

-- a bucket column derived at ingestion
-- expect: view=cdr_derived
-- multi-stage: unknown_column
SELECT "ts_1h" AS "__time", COUNT("*") AS "__metric" FROM "cdr" WHERE "ts" >= 1769904000000 AND "ts" < 1772323200000 GROUP BY "__time" ORDER BY "__time" DESC LIMIT 1200;

-- a key of a map
-- expect: view=cdr_tags
-- before 1.2: unknown_column
-- ties: 2
SELECT "tags"['dc'] AS 'tags[dc]', DATETIMECONVERT("ts",'1:MILLISECONDS:EPOCH','1:MILLISECONDS:EPOCH','24:HOURS') AS "__time", AVG("dur") AS "__metric" FROM "cdr" WHERE "ts" >= 1769904000000 AND "ts" < 1772323200000
GROUP BY "tags"['dc'], "__time" ORDER BY "__time" DESC LIMIT 100000;

-- values of a variable
-- expect: view=cdr_daily
SELECT DISTINCT "orgid" FROM "cdr" WHERE "orgid" IS NOT NULL ORDER BY "orgid" ASC LIMIT 100;
