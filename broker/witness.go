package broker

import (
	"bytes"
	"net/http"
	"regexp"
	"slices"

	"decant/internal/reason"
)

// witness learns from a reply on its way to the client what Pinot thinks of the caller's
// rights, which costs no request. If the reply refuses the caller, ResultHeader says that
// and nothing else.
type witness struct {
	http.ResponseWriter
	status int  // held back until the body starts, since old brokers refuse in the body
	sent   bool // whether the status has gone out

	refused     bool
	readTable   bool // the query got past the broker's access check
	rowFiltered bool
	recent      []byte // in which a field may have begun
}

var (
	deniedCode = regexp.MustCompile(`errorCode"?:\s*180\b`)
	// A broker answers some queries before it checks rights, but asks no server for them.
	queriedServers = regexp.MustCompile(`"numSe(rvers|gments)Queried":[1-9]`)
	filtersApplied = []byte(`"rlsFiltersApplied":true`)
)

// longestField is more than those fields take.
const longestField = 32

// watch serves a reply through a witness.
func watch(w http.ResponseWriter, serve func(http.ResponseWriter)) *witness {
	seen := &witness{ResponseWriter: w, status: http.StatusOK}
	serve(seen)
	seen.sendStatus(nil)
	return seen
}

// admitted reports whether the caller was given an answer from all the rows of the query's tables.
func (w *witness) admitted() bool { return w.readTable && !w.refused && !w.rowFiltered }

func (w *witness) WriteHeader(status int) {
	if status < http.StatusOK {
		w.ResponseWriter.WriteHeader(status)
		return
	}
	w.status = status
}

func (w *witness) sendStatus(bodyStart []byte) {
	if w.sent {
		return
	}
	w.sent = true
	deniedInBody := !bytes.HasPrefix(bodyStart, []byte(`{"resultTable"`)) && deniedCode.Match(bodyStart)
	w.refused = w.status == http.StatusUnauthorized || w.status == http.StatusForbidden || deniedInBody
	if w.refused {
		w.Header().Set(ResultHeader, string(reason.AccessDenied))
	}
	// Of a reply that a gateway has compressed, only the status can be read.
	w.readTable = w.status == http.StatusOK && w.Header().Get("Content-Encoding") != ""
	w.ResponseWriter.WriteHeader(w.status)
}

func (w *witness) Write(p []byte) (int, error) {
	w.sendStatus(p)
	w.recent = append(w.recent, p[:min(len(p), longestField)]...)
	w.search(w.recent)
	if len(p) > longestField {
		w.search(p)
		w.recent = append(w.recent, p[len(p)-longestField:]...)
	}
	w.recent = slices.Delete(w.recent, 0, max(0, len(w.recent)-longestField))
	return w.ResponseWriter.Write(p)
}

func (w *witness) search(text []byte) {
	w.readTable = w.readTable || queriedServers.Match(text)
	w.rowFiltered = w.rowFiltered || bytes.Contains(text, filtersApplied)
}

// FlushError is how an http.ResponseController flushes.
func (w *witness) FlushError() error {
	if !w.sent {
		return nil
	}
	return http.NewResponseController(w.ResponseWriter).Flush()
}

// Unwrap lets an http.ResponseController reach the connection.
func (w *witness) Unwrap() http.ResponseWriter { return w.ResponseWriter }
