package broker

import (
	"bytes"
	"encoding/hex"
	"errors"
	"io"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"decant/catalog"
	"decant/internal/access"
	"decant/internal/pinot"
)

// A storage table holds a view's rows under no row filter, and Pinot serves it to whoever
// has wide rights. Two guards keep such reads from passing through Decant. A request that
// spells a storage table's name is refused. A request that could hide the name is refused
// if its caller would gain by that.

var (
	errStorage = errors.New("that table is the storage of a materialized view, and holds more than its rows; " +
		"name the view, or to maintain the table go straight to Pinot")
	errMayHideStorage = errors.New("it is not certain which tables this request reads, and the caller's rights may reach the storage " +
		"of a view whose base table they cannot read in full; send plain SQL of under 4 MiB, or take tables named decant_mv_* out of those rights")
)

// queryPath matches every spelling of the routes on which Pinot runs a query.
var queryPath = regexp.MustCompile(`(^|[/\\])(query|sql|timeseries)($|[/\\;])`)

// checkStorage says why a request to a route that takes SQL may not pass, or gives nil.
func (e *Endpoint) checkStorage(req *request) error {
	if req.unread {
		return e.checkUnread(req.http)
	}
	spelt := catalog.NamesStorage(req.SQL)
	// In a text that could not be parsed, or as an argument of lookUp or of a subquery, the name may be a table's.
	unsure := req.Traits == nil || req.Traits.ReadsByFunction() || len(req.Traits.Recased) > 0
	if spelt && unsure || slices.ContainsFunc(req.Tables, isStorage) {
		return errStorage
	}
	if spelt || mayHideName(req.SQL) {
		return e.checkNothingToGain(req.http)
	}
	return nil
}

func isStorage(table pinot.TableName) bool { return catalog.NamesStorage(string(table)) }

// mayHideName finds a subquery, whose text may be computed, and a name in Unicode escapes.
// Pinot ignores the underscores in a function's name.
func mayHideName(text string) bool {
	plain := strings.ReplaceAll(strings.ToLower(text), "_", "")
	return strings.Contains(plain, "subquery") || strings.Contains(plain, `u&"`)
}

// GuardStorage stands before a handler that forwards any route.
func (e *Endpoint) GuardStorage(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		cancels := r.Method == http.MethodDelete
		if queryPath.MatchString(r.URL.Path) && !cancels {
			if err := e.checkUnread(r); err != nil {
				WriteError(w, http.StatusForbidden, err.Error())
				return
			}
		}
		next.ServeHTTP(w, r)
	})
}

// checkUnread guards a request whose query Decant has not read. A body that is not in
// memory is searched as it is forwarded.
func (e *Endpoint) checkUnread(r *http.Request) error {
	if spellsStorage([]byte(r.URL.RawQuery)) {
		return errStorage
	}
	if r.GetBody != nil {
		body, _ := r.GetBody() // bodies in memory cannot fail
		if _, err := io.Copy(io.Discard, &searchedBody{ReadCloser: body}); err != nil {
			return err
		}
	} else if r.Body != nil && r.Body != http.NoBody {
		r.Body = &searchedBody{ReadCloser: r.Body}
	}
	return e.checkNothingToGain(r)
}

// checkNothingToGain refuses a caller whom Pinot may let read a view's storage, but not all
// of its base tables.
func (e *Endpoint) checkNothingToGain(r *http.Request) error {
	snapshot, caller := e.Catalog.Snapshot(), access.Caller(r.Header)
	partlyHidden := func(base pinot.TableName) bool {
		verdict := e.Access.Screen(r.Context(), caller, base)
		return verdict != nil && !access.NoRows(verdict)
	}
	for _, view := range snapshot.Views {
		if !slices.ContainsFunc(snapshot.BaseTables(view), partlyHidden) {
			continue
		}
		verdict := e.Access.Screen(r.Context(), caller, view.Storage.Table)
		if !pinot.Denied(verdict) && !access.NoRows(verdict) {
			return errMayHideStorage
		}
	}
	return nil
}

// searchedBody fails with errStorage in place of giving the end of a storage table's name.
type searchedBody struct {
	io.ReadCloser
	recent []byte // in which a name may have begun
}

// longestName is more than a storage table's name takes with every letter escaped.
const longestName = 2 << 10

func (b *searchedBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	b.recent = append(b.recent, p[:n]...)
	if spellsStorage(b.recent) {
		_, _ = io.Copy(io.Discard, b.ReadCloser) // a client that is still sending would miss the refusal
		return 0, errStorage
	}
	b.recent = slices.Delete(b.recent, 0, max(0, len(b.recent)-longestName))
	return n, err
}

// escaped matches an ASCII character as JSON or a URL may write it.
var escaped = regexp.MustCompile(`(\\u00|%)[0-7][0-9a-fA-F]`)

// spellsStorage reports whether a piece of JSON or of a URL holds a storage table's name.
func spellsStorage(text []byte) bool {
	text = bytes.ReplaceAll(text, []byte{0}, nil) // of UTF-16
	if bytes.ContainsAny(text, `\%`) {
		text = escaped.ReplaceAllFunc(text, func(escape []byte) []byte {
			character, _ := hex.AppendDecode(nil, escape[len(escape)-2:]) // it matched as digits
			return character
		})
	}
	return catalog.NamesStorage(string(text))
}
