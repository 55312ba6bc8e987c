package quirk

// Each entry says what Pinot does, where, and on which release that was seen. The tests run
// 0.11.0 and 1.5.1. A bound between them is taken from Pinot's source, or errs on the safe side.

// Names and the shape of a query.
var (
	// RunsSubqueries says that subqueries and WITH run.
	RunsSubqueries = Quirk{engine: multiStage, seen: "1.5.1 ran WITH and subqueries, and 0.11.0 a subquery, on this engine only"}

	// AliasesIgnoreCase says that aliases follow the broker's rule for the letter case of columns.
	AliasesIgnoreCase = Quirk{engine: multiStage, seen: "1.5.1: ORDER BY TOTAL finds the alias total"}

	// PrefersAliasByPlace says that the clause decides whether a name that is both an alias and a column means
	// the one or the other.
	PrefersAliasByPlace = Quirk{engine: multiStage, seen: "1.5.1"}

	// IgnoresTableAlias says that only a table's own name can qualify a column.
	IgnoresTableAlias = Quirk{engine: singleStage, seen: "1.5.1: a.k is unknown in FROM t AS a"}

	// ReadsQuotedStar says that "*" means *.
	ReadsQuotedStar = Quirk{engine: singleStage, seen: `1.5.1: COUNT("*") counts the rows`}

	// TypesEmptyOutputByName says that, with no rows, an output that is named like a column gets that column's
	// type.
	TypesEmptyOutputByName = Quirk{engine: singleStage, seen: "1.5.1: COUNT(*) AS amount is a DOUBLE, as that column is"}

	// IgnoresLoneHaving says that HAVING works only with both GROUP BY and an aggregate.
	IgnoresLoneHaving = Quirk{engine: singleStage, seen: "1.5.1: SELECT SUM(n) FROM t HAVING SUM(n) > 1000 gives 32.0"}

	// GroupsAsDistinct says that GROUP BY with no aggregate works only if it lists exactly what is selected.
	GroupsAsDistinct = Quirk{engine: singleStage, seen: "1.5.1: SELECT a ... GROUP BY a, b gives a row for each of the table's rows"}

	// AliasHidesColumn says that a column in WHERE, or in an output that is named by its position, is taken
	// for an alias of the same name.
	AliasHidesColumn = Quirk{before: Release{1, 2}, seen: "0.11.0"}

	// OptionsNeedExactCase says that an option in another letter case may be ignored.
	OptionsNeedExactCase = Quirk{before: Release{1, 2}, seen: "0.11.0"}

	// HasDefaultLimit says that a query with no LIMIT gets the broker's default.
	HasDefaultLimit = Quirk{engine: singleStage, seen: "0.11.0 and 1.5.1 gave 10 rows; the multi-stage engine of 1.5.1 gave all"}

	// MayIgnoreOffset says that OFFSET can be trusted only in a selection with ORDER BY.
	MayIgnoreOffset = Quirk{engine: singleStage, seen: "0.11.0 and 1.5.1"}

	// IgnoresOffset says that any other OFFSET over rows or groups is known to be ignored.
	IgnoresOffset = Quirk{engine: singleStage, before: Release{1, 6}, seen: "0.11.0 and 1.5.1; later releases have not been run"}
)

// Numbers and times.
var (
	// DividesIntegers says that / of two whole numbers is typed as one. Servers still compute it in doubles, so
	// the fraction is dropped only from a whole key or output.
	DividesIntegers = Quirk{engine: multiStage, seen: "1.5.1: SUM(n) / COUNT(*) is a LONG, yet ts / 86400000 = 20455 holds only at midnight"}

	// DropsIdleOperations says that the planner takes out a cast or arithmetic that changes nothing.
	DropsIdleOperations = Quirk{engine: multiStage, seen: "1.5.1: CAST(DATETRUNC(...) AS BIGINT) is filtered on as the DATETRUNC is"}

	// ReadsISOTimestamps says that a timestamp's text may have a T, no seconds, and an offset.
	ReadsISOTimestamps = Quirk{since: Release{1, 4}, seen: "1.5.1 reads '2026-01-02T08:00Z'; 0.11.0 refuses it"}

	// ReadsIntervals says that an INTERVAL of days, hours, minutes or seconds is that many milliseconds.
	ReadsIntervals = Quirk{engine: multiStage, seen: "1.5.1; the single-stage engine takes INTERVAL '7' DAY for the number 7"}

	// TypesNowAsTimestamp says that now() is a TIMESTAMP of whole seconds, and not a LONG.
	TypesNowAsTimestamp = Quirk{engine: multiStage, seen: "1.5.1"}

	// NamesFoldedConstants says that the name of an output with no alias holds the values of its constants.
	NamesFoldedConstants = Quirk{engine: singleStage, seen: "0.11.0 and 1.5.1 put the value of ago() in the name"}

	// MisplacesTruncatedBounds says that a filter on a DATETRUNC in UTC is turned into a range as if each week,
	// month, quarter and year were as long as the first of 1970.
	MisplacesTruncatedBounds = Quirk{since: Release{1, 0}, seen: "1.5.1: a week has four days, and February 31; 0.11.0 is right"}

	// AggregatesJSONByShape says that a total reads JSON_EXTRACT_SCALAR in the type that it names, while a
	// group reads the number as the document has it.
	AggregatesJSONByShape = Quirk{since: Release{1, 0}, seen: "1.5.1: four of 2.5 as INT sum to 8, and to 10 with a GROUP BY"}

	// OverflowsSmallIntegers says that arithmetic on small whole literals is done in 32 bits.
	OverflowsSmallIntegers = Quirk{engine: multiStage, seen: "1.5.1: 86400000 * 30 is negative"}

	// ReadsTimestampTextInUTC says that the planner reads a timestamp's text in UTC, but leaves some text to
	// functions that use the broker's zone.
	ReadsTimestampTextInUTC = Quirk{engine: multiStage, seen: "1.5.1, with a broker outside UTC"}

	// CutsTimestampsToSeconds says that a constant which is cast to TIMESTAMP may lose its milliseconds.
	CutsTimestampsToSeconds = Quirk{engine: multiStage, seen: "1.5.1: 1767225600123 becomes 1767225600000"}

	// TypesExpressionsItself says that the planner gives expressions SQL's types, so that they may differ from
	// what the single-stage engine stored.
	TypesExpressionsItself = Quirk{engine: multiStage, seen: "1.5.1: a SUM of integers is a LONG, not a DOUBLE"}

	// SumsInArgumentType says that FLOAT and BIG_DECIMAL values are not added up in doubles.
	SumsInArgumentType = Quirk{engine: multiStage, seen: "1.5.1"}

	// RetypesCountedArithmetic says that arithmetic has one type in COUNT(DISTINCT) and another in GROUP BY.
	RetypesCountedArithmetic = Quirk{engine: multiStage, seen: "1.5.1"}

	// IgnoresDistinctInSum says that SUM(DISTINCT x) and AVG(DISTINCT x) may count repeats.
	IgnoresDistinctInSum = Quirk{engine: multiStage, seen: "1.5.1: SUM(DISTINCT x) equals SUM(x)"}

	// TakesArrayForValue says that a multi-value column is tested and grouped by only inside ARRAY_TO_MV, which
	// the planner takes for one value. So it may merge or drop two mentions of the column.
	TakesArrayForValue = Quirk{engine: multiStage, seen: "1.5.1 refuses GROUP BY of the bare column"}

	// CutsSumOfAverage says that AVG may cut its sum to a LONG.
	CutsSumOfAverage = Quirk{engine: multiStage, seen: "1.5.1"}

	// PrintsDecimalExponents says that SUMPRECISION prints as Java does, with an exponent for very small or
	// rounded values.
	PrintsDecimalExponents = Quirk{engine: singleStage, seen: "1.5.1: 32 to one digit is 3E+1"}

	// KeepsNumberAsBoolean says that a number which is cast to BOOLEAN stays that number.
	KeepsNumberAsBoolean = Quirk{before: Release{1, 2}, seen: "0.11.0"}

	// IgnoresBrokerHLLSize says that an HLL with no size has log2m 8, whatever the broker's setting.
	IgnoresBrokerHLLSize = Quirk{engine: multiStage, seen: "1.5.1"}

	// ReadsAnyTimestampIndex says that DATETRUNC reads any index that a segment was loaded with, whatever the
	// config says, and keeps its planned type.
	ReadsAnyTimestampIndex = Quirk{engine: multiStage, seen: "1.5.1"}
)

// Filters.
var (
	// GroupsByNullTest says that IS NULL in a group key finds a column's nulls, also with null handling off.
	GroupsByNullTest = Quirk{since: Release{1, 5}, seen: "1.5.1 does; 0.11.0 evaluates it wrongly"}

	// RunsFilterWithGroupBy says that FILTER and GROUP BY work in one query.
	RunsFilterWithGroupBy = Quirk{since: Release{1, 2}, seen: "0.11.0 refuses them; 1.5.1 runs them"}

	// ScansPastFilters says that all the rows of the WHERE are scanned too, even if every aggregate has a FILTER.
	ScansPastFilters = Quirk{before: Release{1, 0}, seen: "0.11.0 scanned 564 rows for a FILTER that keeps 132 of 432, and 1.5.1 scanned 132"}

	// IgnoresUnselectedFilter says that a FILTER in HAVING or ORDER BY is ignored unless the select list has
	// one.
	IgnoresUnselectedFilter = Quirk{engine: singleStage, seen: "1.5.1: HAVING keeps groups in which no row passes the FILTER"}

	// AdaptsNumbersOnlyInWhere says that a literal is adapted to its column's type in WHERE, but not in
	// FILTER.
	AdaptsNumbersOnlyInWhere = Quirk{engine: singleStage, seen: "1.5.1: a FLOAT compares otherwise, and a fraction fails on an INT"}

	// CaseBecomesFilter says that an aggregate of a CASE with one branch is run with a FILTER.
	CaseBecomesFilter = Quirk{engine: multiStage, seen: "1.5.1: SUM(CASE WHEN c THEN x END) is NULL where no row passes"}

	// MistakesNullsInFilter says that a FILTER is unsound under null handling if the query has a WHERE too.
	MistakesNullsInFilter = Quirk{seen: "1.5.1: beside a WHERE with <>, the server throws; with no WHERE and no star-tree it is right"}

	// StarTreeDropsTrueTests says that a star-tree is used though a tested column has nulls, if all of the
	// segment's values pass the test.
	StarTreeDropsTrueTests = Quirk{seen: "1.5.1: the rows of a segment whose FLOAT is always null pass < 0"}

	// PrunesInMilliseconds says that the time pruner leaves out the whole millisecond of a bound with < or >.
	PrunesInMilliseconds = Quirk{seen: "1.5.1, on a time column in nanoseconds"}

	// RestatesChoiceInFilter says that a CASE or NULLIF in a FILTER becomes a test that takes nulls in another
	// way.
	RestatesChoiceInFilter = Quirk{engine: multiStage, seen: "1.5.1"}

	// NegatesBooleanTests says that most tests of a BOOLEAN are run as a NOT.
	NegatesBooleanTests = Quirk{engine: multiStage, seen: "1.5.1"}

	// PushesHavingDown says that the terms of HAVING with no aggregate are moved to WHERE.
	PushesHavingDown = Quirk{engine: multiStage, seen: "1.5.1: its plan shows FilterAggregateTranspose"}

	// FoldsTests says that the planner merges the tests of a column into TRUE, FALSE or IS NOT NULL, as if it
	// held no null.
	FoldsTests = Quirk{engine: multiStage, seen: "1.5.1, with null handling on and off"}

	// FoldsMisfitFilter says that the broker finds a filter false if a column cannot hold its literal, and
	// then replies with no columns.
	FoldsMisfitFilter = Quirk{before: Release{1, 2}, seen: "0.11.0"}

	// FailsOnComputedNegation says that a NOT over several terms, one of them computed, fails for some data.
	FailsOnComputedNegation = Quirk{before: Release{1, 2}, seen: "0.11.0"}
)

// Nulls, and replies with no rows.
var (
	// UnsoundNullHandling says that null handling gives wrong answers.
	UnsoundNullHandling = Quirk{before: Release{1, 2}, seen: "0.11.0: two keys merge nulls into the default, and filters take null for it"}

	// LoneServerLosesNulls says that groups which one server answers have zeros for nulls, unless
	// serverReturnFinalResult is false.
	LoneServerLosesNulls = Quirk{engine: singleStage, seen: "1.5.1: null keys came as '' or 0, and null sums as 0.0"}

	// FinishesLostNullsAsZeros says that such groups are sorted by their nulls, and that HAVING and the select
	// list then see a zero, false or an empty text.
	FinishesLostNullsAsZeros = Quirk{engine: singleStage, since: Release{1, 5}, before: Release{1, 6}, seen: "1.5.1; other releases have not been run"}

	// CountsUndeclaredNulls says that COUNT(x) and AVG(x) count nulls unless the schema declares nullable
	// columns.
	CountsUndeclaredNulls = Quirk{engine: multiStage, seen: "1.5.1: 8 for a column with four nulls in eight rows"}

	// TestsCastBooleanForNull says that a cast of a BOOLEAN becomes a test for nulls.
	TestsCastBooleanForNull = Quirk{engine: multiStage, seen: "1.5.1"}

	// SumOfNoRowsIsNull says that SUM and AVG of no rows are NULL even with null handling off.
	SumOfNoRowsIsNull = Quirk{engine: multiStage, seen: "1.5.1; the single-stage engine gives 0.0 and -Infinity"}

	// TypesEmptyKeysLoosely says that the type of a key in a reply with no rows depends on which segments were
	// skipped.
	TypesEmptyKeysLoosely = Quirk{engine: singleStage, seen: "1.5.1"}

	// TypesEmptyDistinctAsText says that DISTINCT over no rows calls every column a STRING.
	TypesEmptyDistinctAsText = Quirk{before: Release{1, 2}, seen: "0.11.0"}
)

// What happens after grouping.
var (
	// FollowsNullLogic says that tests, NULLIF and a CASE with no ELSE treat a group's nulls as SQL does.
	FollowsNullLogic = Quirk{engine: multiStage, seen: "1.5.1; the single-stage engine differs by release"}

	// ReadsLiteralAsOperand says that HAVING reads a literal as the type of what it is compared with, and
	// compares other values by subtracting them.
	ReadsLiteralAsOperand = Quirk{engine: singleStage, seen: "1.5.1: HAVING COUNT(*) > 1.5 fails"}

	// ChecksOnlyWithGroups says that a fault in HAVING or in an expression of aggregates shows only once there
	// is a group.
	ChecksOnlyWithGroups = Quirk{engine: singleStage, seen: "1.5.1: HAVING COUNT(*) > 1.5 succeeds over no rows"}

	// SortsCaseNumbersAsText says that ORDER BY sorts the number literals of a CASE over aggregates as text.
	SortsCaseNumbersAsText = Quirk{engine: singleStage, seen: "1.5.1: 10 comes before 9"}

	// MixesComputedSortKeys says that servers which merge groups in the order of several computed keys take
	// those keys for one.
	MixesComputedSortKeys = Quirk{engine: singleStage, since: Release{1, 4}, seen: "1.5.1, with a LIMIT below 10,000"}

	// ReportsRowsScanned says that numDocsScanned is the number of rows behind a reply's groups.
	ReportsRowsScanned = Quirk{engine: singleStage, seen: "0.11.0 and 1.5.1"}

	// FailsToSortDistinctBytes says that DISTINCT may fail to sort by a BYTES column.
	FailsToSortDistinctBytes = Quirk{engine: singleStage, before: Release{1, 2}, seen: "0.11.0"}

	// FailsOnEmptyHistogram says that HISTOGRAM with no GROUP BY fails on a segment in which no row matches.
	FailsOnEmptyHistogram = Quirk{before: Release{1, 2}, seen: "0.11.0 throws"}

	// MisreadsIndexes says that the range index of a raw column matches every row for a range below the segment's
	// least value, and that the Bloom filter of a BYTES column may hide a segment which has the value.
	MisreadsIndexes = Quirk{before: Release{1, 2}, seen: "0.11.0"}

	// HasOldZoneRules says that the rules of time zones may be as old as those of 2019.
	HasOldZoneRules = Quirk{before: Release{1, 5}, seen: "0.11.0 knows no summer time in Cairo in 2024; 1.5.1 does"}

	// FailsOnGroupOutsideSteps says that a theta sketch with steps fails for a group in which no row passes one.
	FailsOnGroupOutsideSteps = Quirk{before: Release{1, 2}, seen: "0.11.0 throws, and gives some of the groups"}

	// DropsEmptyBytesGroups says that the broker drops a server's reply, with no sign, if its only values of
	// varying size are empty BYTES.
	DropsEmptyBytesGroups = Quirk{before: Release{1, 2}, seen: "0.11.0"}

	// StarTreeIgnoresSketchSize says that a sketch is taken from a star-tree whatever size the query asks for.
	StarTreeIgnoresSketchSize = Quirk{before: Release{1, 3}, seen: "0.11.0"}
)

// Queries that Pinot finishes for Decant.
var (
	// SumsLongs says that SUMLONG adds whole numbers up to a LONG, which is the type of a count.
	SumsLongs = Quirk{engine: singleStage, since: Release{1, 5}, seen: "1.5.1"}
	// UnnestsArrays says that UNNEST makes rows of an array.
	UnnestsArrays = Quirk{engine: multiStage, since: Release{1, 5}, seen: "1.5.1: 3,000 rows took a seventh of the time that VALUES did"}
)

// The early multi-stage engine.
var (
	// RunsOnlySimpleJoins says that the engine lacks nulls, ranges, outer joins and most functions, and needs
	// names that end in _OFFLINE.
	RunsOnlySimpleJoins = Quirk{engine: multiStage, before: Release{1, 2}, seen: "0.11.0 ran GROUP BY, an equi-join and a subquery, but not DATETRUNC or UNION ALL"}

	// CutsLargeInputs says that the engine cuts what it reads from a large table, with no sign.
	CutsLargeInputs = Quirk{engine: multiStage, before: Release{1, 2}, seen: "0.11.0"}

	// IgnoresLimit says that LIMIT has no effect.
	IgnoresLimit = Quirk{engine: multiStage, before: Release{1, 2}, seen: "0.11.0"}

	// SharesPlanner says that a broker plans all queries with one planner and no lock.
	SharesPlanner = Quirk{engine: multiStage, before: Release{0, 12}, seen: "0.11.0: of two queries at once, one fails or is run with the other's plan"}
)

// Ingestion and the controller.
var (
	// AltersSpecialDoubles says that ingestion turns NaN into null, and -0.0 into 0.0.
	AltersSpecialDoubles = Quirk{since: Release{1, 0}, seen: "1.5.1 does; 0.11.0 keeps both"}

	// StripsTrailingZeros says that ingestion strips a BIG_DECIMAL's trailing zeros unless its field says
	// otherwise.
	StripsTrailingZeros = Quirk{since: Release{1, 0}, seen: "1.5.1 does; 0.11.0 keeps them"}

	// KeepsUploadsApart says that the controller builds each uploaded file in a directory of its own. Earlier
	// ones mix up the files that come for one table in the same millisecond.
	KeepsUploadsApart = Quirk{since: Release{1, 5}, seen: "1.5.1 adds random letters to the directory's name; 0.11.0 does not"}

	// ListsSegmentRecords says that the controller has /segments/{table}/zkmetadata.
	ListsSegmentRecords = Quirk{since: Release{1, 2}, seen: "404 on 0.11.0; in the source of 1.2; run on 1.5.1"}

	// DescribesChosenSegments says that the controller can describe some of a table's segments in one call.
	// Earlier ones ask every server about every segment, which can exhaust the controller.
	DescribesChosenSegments = Quirk{since: Release{1, 5}, seen: "?segments= works on 1.5.1, is ignored on 0.11.0, and is not in the source of 1.4"}

	// KeepsJobsByType says that reload jobs have a znode of their own under CONTROLLER_JOBS.
	KeepsJobsByType = Quirk{since: Release{1, 0}, seen: "1.5.1 has one; 0.11.0 keeps them in the parent"}

	// HasOwnDDL says that the controller has statements of its own, such as CREATE TABLE.
	HasOwnDDL = Quirk{since: Release{1, 6}, seen: "in the source after 1.5.1; not run"}

	// HasKafka3Plugin says that streams are read with the kafka30 plugin, and decoded by the JSON input
	// format.
	HasKafka3Plugin = Quirk{since: Release{1, 3}, seen: "1.5.1 is run with those, and 0.11.0 with kafka20"}
)

// Following changes row by row.
var (
	// SupportsPatches says that both engines run inIdSet on $docId, keep to one replica, and read the records
	// that an upsert has superseded by their positions.
	SupportsPatches = Quirk{since: Release{1, 5}, seen: "1.5.1; the multi-stage engine of 0.11.0 does none of that"}
)

// Routing.
var (
	// RoutesToFixedReplica says that the option useFixedReplica sends every query of a table to the same replica.
	RoutesToFixedReplica = Quirk{engine: singleStage, since: Release{1, 1}, seen: "1.5.1, with one replica of an upsert table held back"}

	// RoutesStagesToFixedReplica is the same for the multi-stage engine.
	RoutesStagesToFixedReplica = Quirk{engine: multiStage, since: Release{1, 5}, seen: "1.5.1, in the same way"}
)
