package pinot

import (
	"errors"
	"fmt"
	"net/http"
	"strings"
)

// DataSchema is the names and types of a result's columns.
type DataSchema struct {
	Names []string   `json:"columnNames"`
	Types []DataType `json:"columnDataTypes"`
}

// Stats are the counters of a reply that add up over several queries.
type Stats struct {
	ServersQueried            int64 `json:"numServersQueried"`
	ServersResponded          int64 `json:"numServersResponded"`
	SegmentsQueried           int64 `json:"numSegmentsQueried"`
	SegmentsProcessed         int64 `json:"numSegmentsProcessed"`
	SegmentsMatched           int64 `json:"numSegmentsMatched"`
	ConsumingSegmentsQueried  int64 `json:"numConsumingSegmentsQueried"`
	DocsScanned               int64 `json:"numDocsScanned"`
	EntriesScannedInFilter    int64 `json:"numEntriesScannedInFilter"`
	EntriesScannedAfterFilter int64 `json:"numEntriesScannedPostFilter"`
}

// Add counts other's work too.
func (s *Stats) Add(other Stats) {
	s.ServersQueried += other.ServersQueried
	s.ServersResponded += other.ServersResponded
	s.SegmentsQueried += other.SegmentsQueried
	s.SegmentsProcessed += other.SegmentsProcessed
	s.SegmentsMatched += other.SegmentsMatched
	s.ConsumingSegmentsQueried += other.ConsumingSegmentsQueried
	s.DocsScanned += other.DocsScanned
	s.EntriesScannedInFilter += other.EntriesScannedInFilter
	s.EntriesScannedAfterFilter += other.EntriesScannedAfterFilter
}

// Result is a reply with no exception and no sign that data was left out.
type Result struct {
	Stats
	// Table is nil when an old broker found no segment to ask.
	Table *struct {
		Schema DataSchema `json:"dataSchema"`
		Cells  Cells      `json:"rows"`
	} `json:"resultTable"`
	RowFilters bool `json:"rlsFiltersApplied"`
	// Tables lists what was read; old brokers leave it empty.
	Tables   []TableName `json:"tablesQueried"`
	BrokerID BrokerID    `json:"brokerId"`
	// Size is what the query's Meter was charged.
	Size ByteSize `json:"-"`
}

// Len is the number of rows.
func (r *Result) Len() int {
	if r.Table == nil {
		return 0
	}
	return len(r.Table.Cells)
}

// Rows decodes the cells. Only TIMESTAMP columns need the zone.
func (r *Result) Rows(zone Zone) ([][]Value, error) {
	rows := make([][]Value, r.Len())
	for i := range rows {
		var err error
		rows[i], err = r.Row(i, zone)
		if err != nil {
			return nil, err
		}
	}
	return rows, nil
}

// Row decodes the cells of one row.
func (r *Result) Row(i int, zone Zone) ([]Value, error) {
	types := r.Table.Schema.Types
	cells := r.Table.Cells[i]
	if len(cells) != len(types) {
		return nil, fmt.Errorf("a row has %d cells for %d columns", len(cells), len(types))
	}
	row := make([]Value, len(cells))
	for j, cell := range cells {
		var err error
		row[j], err = decodeValue(cell, types[j], zone)
		if err != nil {
			return nil, fmt.Errorf("column %d: %w", j+1, err)
		}
	}
	return row, nil
}

// ErrorCode is one of Pinot's query error codes.
type ErrorCode int

// The codes that Decant tells apart or answers with.
const (
	CodeDenied     ErrorCode = 180
	CodeNoTable    ErrorCode = 190
	CodeExecution  ErrorCode = 200
	CodeNoRoute    ErrorCode = 410
	codeOverQuota  ErrorCode = 429
	CodeCancelled  ErrorCode = 503
	CodeValidation ErrorCode = 700
)

// QueryFaults are the codes that blame a query's text: parsing, execution, validation,
// an unknown column and planning.
var QueryFaults = []ErrorCode{150, CodeExecution, CodeValidation, 710, 720}

// QueryError is an exception in a reply.
type QueryError struct {
	Code    ErrorCode `json:"errorCode"`
	Message string    `json:"message"`
}

func (e *QueryError) Error() string {
	return fmt.Sprintf("Pinot error %d: %s", e.Code, brief(e.Message))
}

// HasCode reports whether err is an exception with that code.
func HasCode(err error, code ErrorCode) bool {
	var exception *QueryError
	return errors.As(err, &exception) && exception.Code == code
}

// Denied reports whether err refuses the caller. Old brokers say so in an exception.
func Denied(err error) bool {
	return HasStatus(err, http.StatusUnauthorized) || HasStatus(err, http.StatusForbidden) || HasCode(err, CodeDenied)
}

// ErrGroupsLost says that Pinot dropped groups, or the whole reply, to keep within its
// limits. A query for fewer groups may succeed.
var ErrGroupsLost = errors.New("the query has more groups than Pinot returns at once")

type reply struct {
	Result
	Exceptions         []*QueryError `json:"exceptions"`
	Partial            bool          `json:"partialResult"`
	GroupsLimitReached bool          `json:"numGroupsLimitReached"`
	GroupsTrimmed      bool          `json:"groupsTrimmed"`
}

// tooLarge reports whether a server gave up on a query for the size of its reply, or for
// the memory that it took. Both come under the code of a cancellation.
func (e *QueryError) tooLarge() bool {
	return e.Code == CodeCancelled && (strings.Contains(e.Message, "exceeds threshold") || strings.Contains(e.Message, "got killed"))
}

// failure says why the reply is not whole, or is nil.
func (r *reply) failure() error {
	for _, exception := range r.Exceptions {
		if exception.tooLarge() {
			return fmt.Errorf("%w: %s", ErrGroupsLost, brief(exception.Message))
		}
		if exception.Code == codeOverQuota {
			return fmt.Errorf("%w: %s", ErrOverQuota, brief(exception.Message))
		}
	}
	switch {
	case len(r.Exceptions) > 0:
		return r.Exceptions[0]
	case r.GroupsLimitReached || r.GroupsTrimmed:
		return ErrGroupsLost
	case r.Partial || r.ServersResponded < r.ServersQueried:
		return errors.New("the broker returned a partial result")
	}
	return nil
}
