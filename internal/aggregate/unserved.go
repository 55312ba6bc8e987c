package aggregate

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"decant/internal/sql"
)

const (
	inRowOrder   = "lists values in the order in which servers read the rows"
	needsEvents  = "needs each event with its time, which is as much as the table holds"
	orderedBytes = "gives the bytes of a sketch, which depend on the order of merging"
	wholeRows    = "gives a row for each of the table's rows that ties"
	internalOnly = "is a step inside Pinot's own plans"
)

// unserved has Pinot's other aggregation functions, with the reason why no state gives each.
var unserved = map[string]string{
	"anyvalue":                        "gives whichever value a server reads first; MIN, MAX or MINSTRING gives one that a view can store",
	"arrayagg":                        inRowOrder,
	"listagg":                         inRowOrder,
	"segmentpartitioneddistinctcount": "adds up a count for each segment, and so depends on how rows lie in segments; DISTINCTCOUNT is served",
	"fasthll":                         "reads sketches in a text format that Pinot has deprecated; DISTINCTCOUNTHLL is served",
	"idset":                           "gives the bytes of a set, which depend on the order of merging",
	"frequentstringssketch":           orderedBytes,
	"frequentlongssketch":             orderedBytes,
	"stunion":                         "gives the bytes of a geometry, whose points depend on the order of merging",
	"exprmin":                         wholeRows + "; FIRSTWITHTIME is served",
	"exprmax":                         wholeRows + "; LASTWITHTIME is served",
	"funnelmaxstep":                   needsEvents,
	"funnelcompletecount":             needsEvents,
	"funnelmatchstep":                 needsEvents,
	"funnelstepdurationstats":         needsEvents,
	"funneleventsfunctioneval":        needsEvents,
	"$sum0":                           internalOnly,
	"fourthmoment":                    internalOnly,
	"timeseriesaggregate":             internalOnly,
	"pinotparentaggexprmin":           internalOnly,
	"pinotparentaggexprmax":           internalOnly,
	"pinotchildaggexprmin":            internalOnly,
	"pinotchildaggexprmax":            internalOnly,
}

// Unserved says why a call of one of Pinot's aggregation functions cannot be merged. It is empty for any other call.
func Unserved(call *sql.Call) string {
	why := unserved[call.Func()]
	if why == "" {
		return ""
	}
	return fmt.Sprintf("%s %s", call.Name, why)
}

// Entry is what the manual says of one function.
type Entry struct {
	Name string
	// Stored names the states of a function that is served. Remark has its limits, or else why it is not served.
	Stored, Remark string
}

// Entries lists all of Pinot's aggregation functions by name.
func Entries() []Entry {
	var entries []Entry
	for _, name := range slices.Sorted(maps.Keys(functions)) {
		f := functions[name]
		var nouns []string
		for _, kind := range f.needs {
			nouns = append(nouns, kinds[kind].noun)
		}
		remark := f.note
		if f.raw {
			remark = "Only in a view's definition, since merged bytes may differ from Pinot's."
		}
		if f.takesNullsForValues {
			remark = strings.TrimSpace(remark + " Not under null handling.")
		}
		entries = append(entries, Entry{Name: strings.ToUpper(name), Stored: strings.Join(nouns, " and "), Remark: remark})
	}
	for _, name := range slices.Sorted(maps.Keys(unserved)) {
		entries = append(entries, Entry{Name: strings.ToUpper(name), Remark: "It " + unserved[name] + "."})
	}
	return entries
}
