-- What pinotdb adds to an application's SQL.

-- options in the request
-- expect: view=cdr_daily
SELECT net, SUM(dur) FROM cdr GROUP BY net ORDER BY net

-- preserve_types
-- expect: view=cdr_daily
SELECT net, SUM(dur) FROM cdr GROUP BY net ORDER BY net OPTION(preserveType='true')

-- options sent twice
-- expect: unsupported_option
-- options: timeoutMs=60000
SELECT net, SUM(dur) FROM cdr GROUP BY net ORDER BY net
