// Package reason lists why a query may not be answered from a view. A reason's
// code is stable, and reads the same in replies, logs and the docs.
package reason

import (
	"errors"
	"fmt"
)

// Code names one reason.
type Code string

// Entry is a reason with what it means and what would change it.
type Entry struct {
	Code            Code
	Meaning, Remedy string
}

// All lists every reason, in the order that they are checked.
var All []Entry

func define(code Code, meaning, remedy string) Code {
	All = append(All, Entry{code, meaning, remedy})
	return code
}

// The reasons.
var (
	NotParsed           = define("not_parsed", "The request is not a query that Decant can read, or has a form that only the multi-stage engine runs.", "")
	JoinNotRewritten    = define("join_not_rewritten", "The query joins tables, and no view has that join.", "Store the join in a view, or group a view of the largest table by its foreign keys.")
	NoView              = define("no_view", "The table has no view.", "Create one.")
	RewriteDisabled     = define("rewrite_disabled", "A flag, a property or a query option turns rewriting off.", "Turn it on.")
	UnsupportedOption   = define("unsupported_option", "The request asks for a trace or a cursor, or has an option that may change the answer.", "Leave it out.")
	FreshnessUnknown    = define("freshness_unknown", "The base table is changing, or was not confirmed unchanged in time.", "If that lasts, restore Decant's access to the controller and the brokers.")
	TableSettings       = define("table_settings", "A setting of the table or the broker changes what the query means.", "")
	UnsupportedQuery    = define("unsupported_query", "The query has a form whose answer Decant cannot reproduce.", "")
	UnsupportedFunction = define("unsupported_function", "The query calls a function that is not known to be deterministic or mergeable.", "")
	UnknownColumn       = define("unknown_column", "The query names a column that the table lacks.", "")
	MultiValue          = define("multi_value_column", "The query uses a multi-value column in a way that no view, or not this one, can give.", "")
	MetadataQuery       = define("metadata_query", "Pinot answers the query from metadata or dictionaries.", "")
	TimeFilterInexact   = define("time_filter_inexact", "The query filters on a rounded time that Pinot itself may answer inexactly.", "Filter on the time column.")
	ByNameOnly          = define("by_name_only", "The view stores rows that cannot be merged, as for a join.", "Read the view by name.")
	NullHandling        = define("null_handling", "The view took nulls in another way than the query does, or Pinot's own null handling is unsound here.", "If a view is to blame, create one whose property nullHandlingEnabled matches the query.")
	BaseChanged         = define("base_changed", "The base table is gone, or a column that the view reads has another type.", "Create the view again.")
	Quarantined         = define("quarantined", "Verification found that the view gave a wrong answer.", "Report it with Decant's log, and refresh the view.")
	OnTrial             = define("on_trial", "The view is automatic, and has yet to be checked against the broker.", "Wait until it has been built and checked.")
	ViewTooOld          = define("view_too_old", "The view's watermark is older than its stalenessThresholdMs.", "Refresh the view, or raise the threshold.")
	FilterNotImplied    = define("filter_not_implied", "The view leaves out rows that the query may need.", "Add the view's filter to the query.")
	ColumnMissing       = define("column_missing", "The query filters or groups on something that is not a key of the view.", "Add it to a view's GROUP BY.")
	GrainTooCoarse      = define("grain_too_coarse", "The query tells apart times inside one of the view's grains, or its range holds no whole grain.", "Create a view with a finer grain.")
	AggregateMissing    = define("aggregate_missing", "The view stores no state for one of the query's aggregates.", "Add the aggregate to a view.")
	ShapeMismatch       = define("shape_mismatch", "The query selects rows and the view holds groups.", "Create a view with no GROUP BY.")
	NoValidBuckets      = define("no_valid_buckets", "No whole grain of the query's range is in a valid bucket.", "Check that the table has rows there. If so, wait for a refresh, or widen the range.")
	UpsertReplicas      = define("upsert_replicas", "Replicas of an upsert table may disagree, and this Pinot cannot keep queries to one of them.", "Upgrade Pinot, or set the property maxStaleness.")
	NotWorthwhile       = define("not_worthwhile", "The view would not halve the rows read, or such queries were measured to be quicker on the broker.", "Use fewer keys, or force it with the option materializedView.")
	NotChosen           = define("not_chosen", "Another view is cheaper, or the option materializedView names another.", "")
	AccessDenied        = define("access_denied", "The caller may not read the base table, or only through a row filter.", "")
	MemoryBusy          = define("memory_busy", "Other plans hold the memory that this one needs.", "Add an instance of Decant, or ask for fewer groups.")
	QuotaLow            = define("quota_low", "The table's query quota cannot spare the plan's queries.", "Raise the quota.")
	QueryFailed         = define("query_failed", "One of the plan's queries failed or came back incomplete.", "See the detail in Decant's log.")
	DataChanged         = define("data_changed", "The base table changed while the plan ran.", "")
	ResultUnsure        = define("result_unsure", "The merged result holds a value that Decant cannot be sure Pinot would give.", "")
	Shadow              = define("shadow", "A view could answer, but Decant runs with --shadow and only compares.", "Leave the flag out.")
	InternalError       = define("internal_error", "Decant hit a fault of its own.", "Report it, with Decant's log.")
)

// Remedy says what would change the reason, if anything would.
func (c Code) Remedy() string {
	for _, entry := range All {
		if entry.Code == c {
			return entry.Remedy
		}
	}
	return ""
}

// Miss is a reason with the particulars of one case.
type Miss struct {
	Code   Code
	Detail string
}

// Errorf makes a Miss.
func (c Code) Errorf(format string, args ...any) error {
	return &Miss{Code: c, Detail: fmt.Sprintf(format, args...)}
}

func (m *Miss) Error() string { return m.Detail }

// Of finds the Miss in err, or else describes err under the code given.
func Of(err error, otherwise Code) *Miss {
	if miss, ok := errors.AsType[*Miss](err); ok {
		return miss
	}
	return &Miss{Code: otherwise, Detail: err.Error()}
}
