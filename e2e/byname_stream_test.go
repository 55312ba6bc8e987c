package e2e

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"decant/internal/verify/answers"
)

func TestALargeReadByNameIsStreamed(t *testing.T) {
	t.Parallel()
	c := realPinot(t)
	tb, x := c.newTable(t, tableSpec{dimensions: "k STRING", metrics: "x LONG"}), c.newInterceptor(t)
	var rows []object
	for i := range 5000 {
		rows = append(rows, object{"ts": day0, "k": fmt.Sprintf("%0500d", i), "x": i})
	}
	tb.upload(t, "rows", rows)
	d := c.startDecant(t, x.attach)
	definition := "SELECT k, SUM(x) AS total FROM " + tb.name + " GROUP BY k"
	view := d.build(t, "AS %s", definition)
	const limit = " LIMIT 7654"
	read := answers.Query{SQL: "SELECT k, total FROM " + view + limit}

	whole := d.query(t, read)
	must(t, answers.Diff(whole, c.ask(t, answers.Query{SQL: definition + limit}), answers.Tolerance{AnyOrder: true}))
	if whole.MaterializedViewQueried != view+"_OFFLINE" || bytes.Contains(whole.Body, []byte("decant_")) {
		t.Errorf("the reply ends %s", whole.Body[len(whole.Body)-1000:])
	}

	if c.release.AtLeast(1, 2) {
		// A caller who may not read the storage table is lent Decant's rights, but only once
		// the end of a reply has shown which tables the query reads.
		lift := x.on(func(w http.ResponseWriter, r *http.Request) bool {
			if r.Header.Get("Authorization") == "" {
				return true
			}
			w.WriteHeader(http.StatusForbidden)
			return false
		}, limit)
		lent := answers.Query{SQL: read.SQL, Options: multiStageOption, Header: http.Header{"Authorization": {"Bearer reader"}}}
		must(t, answers.Diff(d.query(t, lent), whole, answers.Tolerance{AnyOrder: true}))

		hidden := bytes.Replace(whole.Body, []byte(`"tablesQueried"`), []byte(`"other"`), 1)
		restore := x.on(func(w http.ResponseWriter, _ *http.Request) bool {
			_, _ = w.Write(hidden)
			return false
		}, limit)
		if reply := d.query(t, lent); reply.Status != http.StatusForbidden || len(reply.ResultTable.Rows) > 0 {
			t.Errorf("a reply that does not name its tables gave HTTP %d with %d rows", reply.Status, len(reply.ResultTable.Rows))
		}
		restore()
		lift()
	}

	// The broker sends most of its reply, and dies once the client has had some of that.
	received := make(chan struct{})
	lift := x.on(func(w http.ResponseWriter, r *http.Request) bool {
		response, err := http.Post(c.broker+r.URL.Path, "application/json", r.Body)
		if err != nil {
			return false
		}
		defer func() { _ = response.Body.Close() }()
		_, _ = io.CopyN(w, response.Body, 2<<20) // the client then sees less
		select {
		case <-received:
		case <-r.Context().Done():
		}
		panic(http.ErrAbortHandler)
	}, limit)
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, d.QueryURL+"/query/sql", strings.NewReader(fmt.Sprintf(`{"sql":%q}`, read.SQL)))
	must(t, err)
	response, err := http.DefaultClient.Do(request)
	must(t, err)
	defer func() { _ = response.Body.Close() }()
	_, err = io.CopyN(io.Discard, response.Body, 1<<20)
	must(t, err)
	close(received)
	if _, err := io.Copy(io.Discard, response.Body); err == nil {
		t.Error("a reply that was cut short ended as if it were whole")
	}
	lift()

	// A part goes while the broker runs the query. No row is sent.
	storage := string(d.storageOf(t, view))
	x.on(func(http.ResponseWriter, *http.Request) bool {
		x.on(c.noSegments(t, storage), "/query", storage, "COUNT(*)")
		return true
	}, limit)
	d.wantRefusal(t, read, "0 of the 1 parts")
}
