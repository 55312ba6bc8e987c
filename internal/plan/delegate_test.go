package plan

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"decant/catalog"
	"decant/internal/pinot"
)

// storedRead reads a view of one part, and the table "other".
func storedRead(t *testing.T) *Delegate {
	bucket := &catalog.Bucket{Parts: []catalog.Part{{Name: "p1"}}}
	view := &catalog.Entry{View: newFixture(t).view, Buckets: []*catalog.Bucket{bucket}, LastPass: 1}
	return &Delegate{SQL: "the query", Tables: []pinot.TableName{storageTable, "other"}, Views: []*catalog.Entry{view}}
}

// fakeBroker answers a Delegate's query, and takes any other for a check of its parts.
type fakeBroker struct {
	// lostAt is the first check that finds no part, counting from one. Zero is never.
	lostAt int
	denies string
	read   string // the tables that it says it read, in JSON
	checks int
	events []string
}

func (b *fakeBroker) serve(w http.ResponseWriter, r *http.Request) {
	var request struct{ SQL string }
	_ = json.NewDecoder(r.Body).Decode(&request) // what cannot be read counts as a check
	sender := r.Header.Get("Authorization")
	if request.SQL != "the query" {
		b.events = append(b.events, "check")
		b.checks++
		if b.checks == b.lostAt {
			writeCount(w, 0)
		} else {
			writeCount(w, 1)
		}
		return
	}
	b.events = append(b.events, sender)
	if sender == b.denies {
		http.Error(w, "{}", http.StatusForbidden)
		return
	}
	_, _ = fmt.Fprintf(w, `%s,"tablesQueried":[%s]}`, strings.TrimSuffix(replyText("LONG", 1, "[[1]]"), "}"), b.read)
}

// call is from a user who may read the table "other" alone.
func (b *fakeBroker) call(t *testing.T) Call {
	return Call{
		Route: Route{Path: "/query/sql"}, Caller: pinot.Identity{"Authorization": {"user"}}, Client: clientOf(t, b.serve),
		MayRead:     func(table pinot.TableName) bool { return table == "other" },
		PartMissing: func(catalog.ID) { b.events = append(b.events, "part missing") },
	}
}

func TestADelegateChecksThePartsBeforeAndAfter(t *testing.T) {
	for lostAt, want := range []string{"check, user, check", "check, part missing", "check, user, check, part missing"} {
		broker := &fakeBroker{lostAt: lostAt}
		reply, err := storedRead(t).Open(t.Context(), broker.call(t))
		if err == nil {
			must(t, reply.Confirm())
			reply.Close()
		}
		expect(t, want+": fails", err != nil, lostAt > 0)
		expect(t, "events", strings.Join(broker.events, ", "), want)
	}
}

func TestADelegateLendsRightsOnlyForWhatTheCallerMayRead(t *testing.T) {
	for name, test := range map[string]struct {
		arrange func(*Delegate)
		read    string
		want    int
	}{
		"the storage":              {func(*Delegate) {}, "", http.StatusOK},
		"a forbidden table":        {func(d *Delegate) { d.Tables[1] = "secret" }, "", http.StatusForbidden},
		"a function that reads":    {func(d *Delegate) { d.ReadsElsewhere = true }, "", http.StatusForbidden},
		"a join":                   {func(d *Delegate) { d.MultiStage = true }, `"storage","other"`, http.StatusOK},
		"a join that read more":    {func(d *Delegate) { d.MultiStage = true }, `"storage","secret"`, http.StatusForbidden},
		"a join that does not say": {func(d *Delegate) { d.MultiStage = true }, "", http.StatusForbidden},
	} {
		broker := &fakeBroker{denies: "user", read: test.read}
		delegate := storedRead(t)
		test.arrange(delegate)
		reply, err := delegate.Open(t.Context(), broker.call(t))
		must(t, err)
		reply.Close()
		expect(t, name, reply.Status, test.want)
	}
}

func TestADelegateShowsItsQueryAndItsViews(t *testing.T) {
	const want = "delegate\n  query: the query\n  guard v: the broker serves every part, before the query and after it\n"
	expect(t, "steps", Print(Steps(storedRead(t), nil)), want)
}
