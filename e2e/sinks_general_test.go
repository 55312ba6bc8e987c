package e2e

import (
	"strings"
	"testing"

	"decant/internal/verify/answers"
)

// TestSinksOnGeneralViews has sinks on a join, which has no key, and on a view of that with HAVING.
func TestSinksOnGeneralViews(t *testing.T) {
	t.Parallel()
	s, o := openShop(t, "orders", "promos"), newOutlets(t)
	o.allow(&s.config)
	s.restart(t)
	join := "SELECT o.amount, m.campaign FROM @orders o JOIN @promos m ON o.promo = m.id" // with equal rows in several buckets
	if s.release.AtLeast(1, 2) {
		join = strings.Replace(join, "JOIN", "LEFT JOIN", 1) // and nulls
	}

	s.run(t, "CREATE MATERIALIZED VIEW #joined AS "+join)
	s.run(t, "CREATE MATERIALIZED VIEW #large AS SELECT campaign, SUM(amount) AS spent FROM #joined WHERE campaign <> '' GROUP BY campaign HAVING SUM(amount) > 220")
	s.run(t, o.toTopic("joined", "#joined"))
	s.run(t, o.toTopic("large", "#large"))
	s.run(t, o.toFolder("files", "#joined"))

	direct := func(query string) func() *answers.Reply {
		return func() *answers.Reply { return s.ask(t, answers.Query{SQL: s.sql(multiStage + query)}) }
	}
	large := func() *answers.Reply { return s.try(t, "SELECT * FROM #large") }
	agree := func(wantLarge int) {
		t.Helper()
		o.awaitTopic(t, "joined", direct(join))
		s.run(t, "REFRESH MATERIALIZED VIEW #large")
		if o.awaitTopic(t, "large", large); len(large().ResultTable.Rows) != wantLarge {
			t.Fatalf("the test needs %d groups above the threshold, and has %v", wantLarge, large().ResultTable.Rows)
		}
	}
	agree(2)
	s.load(t, "promos", 0, 1)
	s.tables["orders"].deleteSegment(t, "day0")
	agree(1)
	if got := history(o.replay(t, "large"), `{"campaign":"campaign 0"}`); !strings.HasSuffix(got, "row tombstone ") {
		t.Errorf("the group that fell below the threshold has the records %q", got)
	}
	must(t, sameObjects(o.readFolders(t, s.decant, "files")[0].Rows, direct(join)()))

	t.Run("replaced", func(t *testing.T) {
		const wider = "SELECT o.id, o.amount, m.campaign FROM @orders o JOIN @promos m ON o.promo = m.id"
		must(t, s.try(t, "CREATE OR REPLACE MATERIALIZED VIEW #joined PROPERTIES ('splitByTime' = 'false') AS "+wider).Err())
		o.awaitTopic(t, "joined", direct(wider))
		must(t, sameObjects(o.readFolders(t, s.decant, "files")[0].Rows, direct(wider)()))
	})
	t.Run("dropped", func(t *testing.T) {
		s.refuses(t, "DROP MATERIALIZED VIEW #large", "sink large", "CASCADE")
		s.run(t, "DROP MATERIALIZED VIEW #joined CASCADE")
		if rows := s.run(t, "SHOW SINKS").ResultTable.Rows; len(rows) > 0 {
			t.Errorf("the sinks %v outlive their views", rows)
		}
	})
}
