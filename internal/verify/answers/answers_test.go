package answers

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"testing"
)

// replyOf is what Ask makes of a server's answer.
func replyOf(t *testing.T, status int, body string) *Reply {
	t.Helper()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(status)
		_, _ = io.WriteString(w, body)
	}))
	defer server.Close()
	reply, err := Ask(t.Context(), server.Client(), server.URL, Query{SQL: "SELECT 1"})
	if err != nil {
		t.Fatal(err)
	}
	return reply
}

func table(kind, rows string) string {
	return fmt.Sprintf(`{"resultTable":{"dataSchema":{"columnNames":["k","v"],"columnDataTypes":["STRING",%q]},"rows":[%s]}}`, kind, rows)
}

func TestDiffOfRows(t *testing.T) {
	const rows = `["a",1.0],["b",2.0]`
	anyOrder, loose := Tolerance{AnyOrder: true}, Tolerance{Relative: map[int]float64{1: 0.1}}
	for _, c := range []struct {
		name, got, want string
		tolerance       Tolerance
		same            bool
	}{
		{name: "equal rows", got: rows, want: rows, same: true},
		{name: "another order of addition", got: `["a",0.30000000000000004]`, want: `["a",0.3]`, same: true},
		{name: "a wrong double", got: `["a",1.000001]`, want: `["a",1.0]`},
		{name: "a whole number for a double", got: `["a",1]`, want: `["a",1.0]`},
		{name: "whole numbers that are one double", got: `["a",9007199254740993]`, want: `["a",9007199254740992]`},
		{name: "text for a number", got: `["a","1"]`, want: `["a",1]`},
		{name: "null for its name", got: `[null,1]`, want: `["null",1]`},
		{name: "null for zero", got: `["a",null]`, want: `["a",0.0]`, tolerance: loose},
		{name: "a row too few", got: `["a",1.0]`, want: rows},
		{name: "a cell too few", got: `["a"]`, want: `["a",1.0]`},
		{name: "another order", got: `["b",2.0],["a",1.0]`, want: rows},
		{name: "another order, where any will do", got: `["b",2.0],["a",1.0]`, want: rows, tolerance: anyOrder, same: true},
		{name: "one row twice, in any order", got: `["a",1.0],["a",1.0]`, want: rows, tolerance: anyOrder},
		{name: "values under each other's keys", got: `["a",2.0],["b",1.0]`, want: rows, tolerance: anyOrder},
		{name: "within a column's tolerance", got: `["a",105]`, want: `["a",100]`, tolerance: loose, same: true},
		{name: "past it", got: `["a",120]`, want: `["a",100]`, tolerance: loose},
		{name: "near zero", got: `["a",0.001]`, want: `["a",0.0]`, tolerance: Tolerance{Absolute: map[int]float64{1: 0.01}}, same: true},
	} {
		got, want := replyOf(t, http.StatusOK, table("DOUBLE", c.got)), replyOf(t, http.StatusOK, table("DOUBLE", c.want))
		if err := Diff(got, want, c.tolerance); (err == nil) != c.same {
			t.Errorf("%s: the difference is %v", c.name, err)
		}
	}
	if Diff(replyOf(t, http.StatusOK, table("LONG", "")), replyOf(t, http.StatusOK, table("TIMESTAMP", "")), Tolerance{}) == nil {
		t.Error("columns of two types are the same")
	}
}

func TestDiffOfFailures(t *testing.T) {
	failure := func(exceptions string) *Reply { return replyOf(t, http.StatusOK, `{"exceptions":[`+exceptions+`]}`) }
	unknownColumn := failure(`{"errorCode":710,"message":"request 1: unknown column"}`)
	denied := replyOf(t, http.StatusForbidden, "Permission denied")
	for _, c := range []struct {
		name      string
		got, want *Reply
		same      bool
	}{
		{"one error from two servers", failure(`{"errorCode":710,"message":"request 2"},{"errorCode":710}`), unknownColumn, true},
		{"one refusal", replyOf(t, http.StatusForbidden, "Permission denied"), denied, true},
		{"a timeout for a mistake in the query", failure(`{"errorCode":250}`), unknownColumn, false},
		{"a further error", failure(`{"errorCode":710},{"errorCode":305}`), unknownColumn, false},
		{"a proxy's failure for a mistake in the query", replyOf(t, http.StatusBadGateway, "no broker"), unknownColumn, false},
		{"a proxy's failure for a refusal", replyOf(t, http.StatusBadGateway, "no broker"), denied, false},
		{"another status", replyOf(t, http.StatusBadRequest, `{"exceptions":[{"errorCode":710}]}`), unknownColumn, false},
		{"an answer for a failure", replyOf(t, http.StatusOK, table("LONG", "")), unknownColumn, false},
		{"a failure for an answer", unknownColumn, replyOf(t, http.StatusOK, table("LONG", "")), false},
	} {
		if err := Diff(c.got, c.want, Tolerance{}); (err == nil) != c.same {
			t.Errorf("%s: the difference is %v", c.name, err)
		}
	}
}

func TestAskSendsTheQueryAndRefusesAReplyThatIsNoAnswer(t *testing.T) {
	query := Query{SQL: "SELECT 'é'", Options: "timeoutMs=5", Header: http.Header{"Database": {"db"}}}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var sent struct{ SQL, QueryOptions string }
		err := json.NewDecoder(r.Body).Decode(&sent)
		if err != nil || sent.SQL != query.SQL || sent.QueryOptions != query.Options || r.Header.Get("Database") != "db" {
			t.Errorf("the server got %+v with %v (%v)", sent, r.Header, err)
		}
		_, _ = io.WriteString(w, "<html>")
	}))
	defer server.Close()
	if reply, err := Ask(t.Context(), server.Client(), server.URL, query); err == nil {
		t.Errorf("a page was taken for the answer %+v", reply)
	}
}
