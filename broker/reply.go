package broker

import (
	"encoding/json"
	"net/http"
	"strconv"
	"time"

	"decant/catalog"
	"decant/internal/exec"
	"decant/internal/pinot"
	"decant/internal/plan"
	"decant/internal/plan/merge"
	"decant/internal/timerange"
)

// answer is the result of a plan or a statement.
type answer struct {
	schema pinot.DataSchema
	rows   [][]merge.Cell
	// verbatim, if there are no rows, is rows as Pinot wrote them.
	verbatim [][]json.RawMessage
	stats    pinot.Stats
}

// reply is a broker's reply, less its resultTable. No list in it may be null,
// since clients do not expect that.
type reply struct {
	Rows               int                 `json:"numRowsResultSet"`
	Partial            bool                `json:"partialResult"`
	Exceptions         []*pinot.QueryError `json:"exceptions"`
	GroupsLimitReached bool                `json:"numGroupsLimitReached"`
	TimeUsed           int64               `json:"timeUsedMs"`
	pinot.Stats
	TotalDocs int64             `json:"totalDocs"`
	Trace     struct{}          `json:"traceInfo"`
	Tables    []pinot.TableName `json:"tablesQueried,omitempty"`

	ViewQueried pinot.TableName `json:"materializedViewQueried,omitempty"`
	View        *viewReport     `json:"materializedView,omitempty"`
}

// viewReport says how a view was used.
type viewReport struct {
	Mode       plan.Mode       `json:"mode"`
	View       pinot.TableName `json:"view"`
	Ranges     []rangeReport   `json:"ranges,omitempty"`
	FromMemory bool            `json:"fromMemory,omitempty"`
	Recalled   bool            `json:"edgesFromMemory,omitempty"`
	// Stale says that maxStaleness let a stale bucket be read.
	Stale     bool              `json:"stale,omitempty"`
	Checked   timerange.Instant `json:"freshnessCheckedMs,omitempty"`
	Refreshed timerange.Instant `json:"lastRefreshMs,omitempty"`
	// AsOf, in a read by name, is a time before which every change is in the rows.
	AsOf timerange.Instant `json:"asOfMs,omitempty"`
}

// rangeReport leaves out an end that is open.
type rangeReport struct {
	Start     *timerange.Instant `json:"startMs,omitempty"`
	End       *timerange.Instant `json:"endMs,omitempty"`
	Source    string             `json:"source"`
	View      pinot.TableName    `json:"view,omitempty"`
	WithNewer bool               `json:"withNewerSegments,omitempty"`
	Stale     bool               `json:"stale,omitempty"`
}

func report(p *plan.Plan, rows *plan.Rows) *viewReport {
	finite := func(t timerange.Instant) *timerange.Instant {
		if t.Finite() {
			return &t
		}
		return nil
	}
	view := &viewReport{Mode: p.Mode(), View: p.MainView().Name, Checked: timerange.At(p.Checked), FromMemory: rows.FromMemory, Recalled: rows.Recalled, Stale: p.Stale()}
	for _, piece := range p.Pieces {
		r := rangeReport{finite(piece.Range.Start), finite(piece.Range.End), "view", piece.View, piece.WithNewer, piece.Stale}
		if piece.View == "" {
			r.Source = "base"
		}
		view.Ranges = append(view.Ranges, r)
	}
	return view
}

// encodeResult writes a plan's result as a broker's reply. If the query named the plan's view,
// the reply speaks of that view and not of the base table.
func encodeResult(result *exec.Result, p *plan.Plan, named *catalog.Entry, took time.Duration) ([]byte, error) {
	rest := reply{
		TimeUsed: took.Milliseconds(), TotalDocs: p.Inventory.Rows, Tables: p.Tables(),
		ViewQueried: p.MainView().Name.With(pinot.Offline), View: report(p, result.Rows),
	}
	if named != nil {
		rest.Tables = []pinot.TableName{named.Name}
		rest.View.Mode = plan.ByName
		rest.View.Refreshed = named.LastPass
		rest.View.AsOf = rest.View.Checked
		if p.Stale() {
			rest.View.AsOf = named.LastPass
		}
	}
	a := &answer{schema: result.Schema, rows: result.Cells, verbatim: result.Verbatim, stats: result.Stats}
	return a.encodeWith(p.Settings.Zone, rest)
}

// encodeWith writes the rows by hand, because they are most of the reply.
func (a *answer) encodeWith(zone pinot.Zone, rest reply) ([]byte, error) {
	schema, err := json.Marshal(a.schema)
	if err != nil {
		return nil, err
	}
	out := append(append([]byte(`{"resultTable":{"dataSchema":`), schema...), `,"rows":`...)
	if len(a.verbatim) > 0 {
		rows, _ := json.Marshal(a.verbatim) // it was parsed from JSON
		out = append(out, rows...)
	} else {
		out, err = appendRows(out, a.rows, zone)
		if err != nil {
			return nil, err
		}
	}
	rest.Rows, rest.Exceptions, rest.Stats = len(a.rows)+len(a.verbatim), []*pinot.QueryError{}, a.stats
	// Clients fail on zero servers, so Decant counts as one where it answers alone.
	rest.ServersQueried, rest.ServersResponded = max(rest.ServersQueried, 1), max(rest.ServersResponded, 1)
	tail, err := json.Marshal(rest)
	if err != nil {
		return nil, err
	}
	return append(append(out, "},"...), tail[1:]...), nil
}

func appendRows(out []byte, rows [][]merge.Cell, zone pinot.Zone) ([]byte, error) {
	out = append(out, '[')
	for i, row := range rows {
		if i > 0 {
			out = append(out, ',')
		}
		separator := byte('[')
		for _, cell := range row {
			if cell.Value.Kind() == pinot.TimeKind {
				text, err := zone.Format(timerange.Instant(cell.Value.Int()))
				if err != nil {
					return nil, err
				}
				cell.Value = pinot.Text(text)
			}
			out, separator = cell.Value.AppendJSON(append(out, separator), cell.Type), ','
		}
		out = append(out, ']')
	}
	return append(out, ']'), nil
}

func writeReply(w http.ResponseWriter, body []byte) {
	w.Header().Set(pinot.ErrorCodeHeader, "-1")
	writeBody(w, http.StatusOK, body)
}

func writeBody(w http.ResponseWriter, status int, body []byte) {
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("Content-Length", strconv.Itoa(len(body)))
	w.WriteHeader(status)
	_, _ = w.Write(body) // the client has left
}

// WriteJSON sends a document.
func WriteJSON[T any](w http.ResponseWriter, status int, document T) {
	body, err := json.Marshal(document)
	if err != nil {
		WriteError(w, http.StatusInternalServerError, err.Error())
		return
	}
	writeBody(w, status, body)
}

// failure is the shape of the controller's errors.
type failure struct {
	Code  int    `json:"code"`
	Error string `json:"error"`
}

// WriteError sends an error as the controller does.
func WriteError(w http.ResponseWriter, status int, message string) {
	WriteJSON(w, status, failure{status, message})
}

// writeException sends an error that clients of the broker and of the controller
// can both read.
func writeException(w http.ResponseWriter, status int, exception *pinot.QueryError) {
	w.Header().Set(pinot.ErrorCodeHeader, strconv.Itoa(int(exception.Code)))
	WriteJSON(w, status, struct {
		failure
		reply
	}{failure{status, exception.Message}, reply{Partial: true, Exceptions: []*pinot.QueryError{exception}}})
}
