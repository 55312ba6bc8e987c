package sql

import "strings"

// The word lists below are the union of what Pinot 0.11 and 1.5 do with each
// keyword of their grammars.

// reserved words are names only in quotes.
var reserved = wordSet(`
	ANY ASOF CALL CASE CREATE CROSS CURRENT CURSOR DATE DEFINE DELETE DESCRIBE DISTINCT DROP EXCEPT EXPLAIN
	FETCH FRIDAY FROM FULL GRANT GROUP GROUPING HAVING IN INNER INSERT INTERSECT INTERVAL INTO JOIN
	JSON_SCOPE LATERAL LEFT LIMIT MATCH_CONDITION MATCH_RECOGNIZE MEASURE MERGE MINUS MONDAY NATURAL NEW
	NEXT NULL OFFSET ON ORDER ORDINAL OUTER OVER PARTITION PATTERN QUALIFY RANGE RIGHT ROLLUP ROW ROWS
	SAFE_CAST SAFE_OFFSET SAFE_ORDINAL SATURDAY SELECT SET SKIP SOME STREAM SUNDAY TABLE TABLESAMPLE THEN
	THURSDAY TIME TIMESTAMP TRY_CAST TUESDAY UNION UNNEST UPDATE USING VALUES WEDNESDAY WHEN WHERE WINDOW
	WITH`)

// structural words may follow AS, but anywhere else Calcite may read them as grammar.
var structural = wordSet(`
	ALL AND ARRAY AS ASYMMETRIC BETWEEN BOTH CUBE DEFAULT ELSE END ESCAPE EXISTS FALSE FINAL IS LEADING LIKE
	MAP MULTISET NOT OR RUNNING SPECIFIC SYMMETRIC TRAILING TRUE UNIQUE UNKNOWN`)

// niladic words are function calls without parentheses.
var niladic = wordSet(`
	CURRENT_CATALOG CURRENT_DATE CURRENT_DEFAULT_TRANSFORM_GROUP CURRENT_PATH CURRENT_ROLE CURRENT_SCHEMA
	CURRENT_TIME CURRENT_TIMESTAMP CURRENT_USER LOCALTIME LOCALTIMESTAMP SESSION_USER SYSTEM_USER USER`)

// newlyReserved words are names to older releases.
var newlyReserved = wordSet(`
	FRIDAY JSON_SCOPE MEASURE MONDAY ORDINAL SAFE_CAST SAFE_OFFSET SAFE_ORDINAL SATURDAY SUNDAY THURSDAY TRY_CAST TUESDAY
	WEDNESDAY`)

// doubtfulName reports whether Pinot may take a keyword for a name, by its release or the word's place.
func doubtfulName(key string) bool {
	return newlyReserved[key] || niladic[key] || structural[key] && !clauseWords[key]
}

// continuing words may carry on the expression or table before them, so they are
// aliases only after AS.
var continuing = wordSet(`AT EXTEND FILTER FOR ILIKE PIVOT RLIKE SIMILAR UNPIVOT WITHIN`)

// timeUnits are the fields of EXTRACT.
var timeUnits = wordSet(`
	MILLENNIUM CENTURY DECADE YEAR ISOYEAR QUARTER MONTH WEEK DAY DOW DOY ISODOW HOUR MINUTE SECOND
	MILLISECOND MICROSECOND EPOCH`)

// typePrefixes make one literal with a string that follows them.
var typePrefixes = wordSet(`ARRAY DATE DATETIME DECIMAL TIME TIMESTAMP UUID`)

// specialForms look like calls but have a grammar of their own, in which a bare
// word need not be a column.
var specialForms = wordSet(`
	ARRAY_AGG ARRAY_CONCAT_AGG CLASSIFIER CONTAINS_SUBSTR CONVERT DATETIME DATETIME_DIFF DATETIME_TRUNC
	DATE_DIFF FIRST GROUP_CONCAT HOP JSON_ARRAY JSON_ARRAYAGG JSON_EXISTS JSON_OBJECT JSON_OBJECTAGG
	JSON_QUERY JSON_VALUE LAST MAP MATCH_NUMBER MULTISET OPTION OVERLAY PERCENTILE_CONT PERCENTILE_DISC
	PERIOD POSITION PREV SESSION STRING_AGG TIMESTAMP_DIFF TIMESTAMP_TRUNC
	TIME_DIFF TIME_TRUNC TRANSLATE TUMBLE`)

// unitArguments gives the position of the bare unit of time that some functions take.
var unitArguments = map[string]int{
	"DATE_TRUNC": 0, "TIMESTAMPADD": 0, "TIMESTAMPDIFF": 0, "DATETIME_TRUNC": 1, "TIMESTAMP_TRUNC": 1, "TIME_TRUNC": 1,
	"DATE_DIFF": 2, "DATETIME_DIFF": 2, "TIMESTAMP_DIFF": 2, "TIME_DIFF": 2,
}

// phraseWords gives the keywords that may stand in the place of a function's commas.
var phraseWords = map[string]map[string]bool{
	"CEIL": wordSet(`TO`), "CEILING": wordSet(`TO`), "FLOOR": wordSet(`TO`),
	"CONVERT": wordSet(`USING`), "TRANSLATE": wordSet(`USING`),
	"OVERLAY": wordSet(`PLACING FROM FOR`), "POSITION": wordSet(`IN FROM`), "SUBSTRING": wordSet(`FROM FOR`),
	"TRIM": wordSet(`BOTH LEADING TRAILING FROM`), "SAFE_CAST": wordSet(`AS`), "TRY_CAST": wordSet(`AS`),
}

// listOpeners names the lists that begin with a keyword, by their first two tokens.
var listOpeners = map[string]string{
	"ARRAY[": "an array literal", "ARRAY(": "an array literal", "MAP[": "a map literal", "MULTISET[": "a multiset",
	"ROW(": "a row value", "ROLLUP(": "ROLLUP", "CUBE(": "CUBE", "ALL(": "ALL", "ANY(": "ANY", "SOME(": "SOME",
	"EXISTS(": "a subquery in an expression (EXISTS)", "UNIQUE(": "a subquery in an expression (UNIQUE)",
}

// reservedFunctions are the reserved words that may name a function.
var reservedFunctions = wordSet(`LEFT RIGHT`)

// castTypes gives the number of precision arguments that each type may have.
var castTypes = map[string]int{
	"BIGINT": 0, "BIG_DECIMAL": 0, "BOOLEAN": 0, "BYTES": 0, "DATE": 0, "DOUBLE": 0, "FLOAT": 0, "INT": 0,
	"INTEGER": 0, "JSON": 0, "LONG": 0, "REAL": 0, "SMALLINT": 0, "STRING": 0, "TINYINT": 0,
	"BINARY": 1, "CHAR": 1, "TIME": 1, "TIMESTAMP": 1, "VARBINARY": 1, "VARCHAR": 1,
	"DECIMAL": 2, "NUMERIC": 2,
}

func wordSet(words string) map[string]bool {
	set := map[string]bool{}
	for word := range strings.FieldsSeq(words) {
		set[word] = true
	}
	return set
}

// needsQuotes reports whether a word cannot stand bare for a column or a table.
func needsQuotes(key string) bool { return reserved[key] || structural[key] || niladic[key] }

// clauseWords more often open or continue a clause than stand for a name, so an
// error at one of them does not advise quotes.
var clauseWords = wordSet(`
	AND AS BETWEEN CASE DISTINCT ELSE FALSE FROM HAVING IN IS JOIN LIKE LIMIT NOT NULL OFFSET ON OR SELECT
	THEN TRUE UNION WHEN WHERE WITH`)

// readsClock reports whether a keyword stands for the present time.
func readsClock(key string) bool {
	return niladic[key] && (strings.Contains(key, "TIME") || key == "CURRENT_DATE")
}
