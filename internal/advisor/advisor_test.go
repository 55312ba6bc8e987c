package advisor

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"decant/catalog"
	"decant/internal/advisor/traffic"
	"decant/internal/define"
	"decant/internal/pinot"
	"decant/internal/reason"
	"decant/internal/rel/timeexpr"
	"decant/internal/sql"
	"decant/internal/timerange"
)

// newProfile is of a table with a million rows in each of a hundred days.
func newProfile(t *testing.T) *profile {
	table := &pinot.Table{Name: "sales", Configs: make([]pinot.TableConfig, 1), Schema: pinot.Schema{
		Dimensions: []pinot.Field{{Name: "city", Type: pinot.String}, {Name: "shop", Type: pinot.String}, {Name: "buyer", Type: pinot.Long}},
		Metrics:    []pinot.Field{{Name: "amount", Type: pinot.Double}},
		DateTimes:  []pinot.Field{{Name: "ts", Type: pinot.Long, Format: "1:MILLISECONDS:EPOCH"}},
	}}
	table.Configs[0].Type = pinot.Offline
	table.Configs[0].Segments.TimeColumn = "ts"
	column, err := timeexpr.ColumnOf(table.Schema.DateTimes[0])
	if err != nil {
		t.Fatal(err)
	}
	now := time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC)
	settings := &pinot.Settings{
		Release: pinot.Release{Major: 1, Minor: 5}, DefaultLimit: 10, MaxLimit: 1<<31 - 1, HLLSize: 8,
		ExactDistinct: true, IgnoresCase: true, Zone: pinot.FixedZone(0),
	}
	history := timerange.Range{Start: timerange.At(now.AddDate(0, 0, -100)), End: timerange.At(now)}
	return &profile{taken: now, table: table, settings: settings, rows: 100_000_000, time: &column, history: history}
}

// needFor is needOf without the questions to Pinot.
func needFor(t *testing.T, p *profile, query string) *need {
	t.Helper()
	shape := traffic.Shape{Text: query, Specimen: query, Missed: 10}
	request, program := p.specimen(shape)
	if program == nil {
		t.Fatalf("cannot merge %s", query)
	}
	d, fits := p.fit(request, 0, func(nulls bool) design { return p.draft(program, true, nulls) })
	if !fits {
		t.Fatalf("no view answers %s", query)
	}
	return &need{shape: shape, designs: []design{d}, rows: float64(shape.Missed * p.rows)}
}

func TestTheSmallestViewThatAnswersAQuery(t *testing.T) {
	const day, count = "SELECT DATETRUNC('DAY', ts) AS day_start, ", "COUNT(*) AS row_count"
	p := newProfile(t)
	for query, want := range map[string]string{
		"SELECT city, SUM(amount) FROM sales GROUP BY city":                     day + "city, " + count + ", SUM(amount) AS sum_amount FROM sales GROUP BY day_start, city",
		"SELECT COUNT(*) FILTER (WHERE shop = 'a') FROM sales WHERE city = 'b'": day + "city, shop, " + count + " FROM sales GROUP BY day_start, city, shop",
		"SELECT city, COUNT(DISTINCT shop) FROM sales GROUP BY city":            day + "city, shop, " + count + " FROM sales GROUP BY day_start, city, shop",
		"SELECT DATETRUNC('HOUR', ts) AS h, COUNT(*) FROM sales GROUP BY h":     "SELECT DATETRUNC('HOUR', ts) AS hour_start, " + count + " FROM sales GROUP BY hour_start",
	} {
		got := p.statement(needFor(t, p, query).designs[0], "v").QueryText
		if strings.Join(strings.Fields(got), " ") != want {
			t.Errorf("%s\ngot  %s\nwant %s", query, got, want)
		}
	}
}

func TestNeedsShareAViewOnlyWhileThatSavesMore(t *testing.T) {
	for _, test := range []struct {
		densityOfBoth float64
		want          []pinot.TableName
	}{
		{0.002, []pinot.TableName{"sales_daily_by_city_shop"}},
		{0.9, []pinot.TableName{"sales_daily_by_city", "sales_daily_by_shop"}},
	} {
		p := newProfile(t)
		s := &search{profile: p}
		for _, key := range []string{"city", "shop", "buyer"} {
			s.needs = append(s.needs, needFor(t, p, "SELECT "+key+", SUM(amount) FROM sales GROUP BY "+key))
		}
		by := func(names ...string) design {
			d := design{grain: timerange.Day}
			for _, name := range names {
				d.keys = append(d.keys, sql.Col(name))
			}
			return d
		}
		// Nearly every row has its own buyer, so no view is worth having for that need.
		p.sampled = []sampled{{by("city"), 0.001}, {by("shop"), 0.001}, {by("city", "shop"), test.densityOfBoth}, {by("buyer"), 0.8}}
		choose(t.Context(), []*search{s})
		var got []pinot.TableName
		for _, proposal := range s.proposals(t.Context(), nil) {
			got = append(got, proposal.Name)
		}
		if !slices.Equal(got, test.want) {
			t.Errorf("with a density of %v for both keys: got %v, want %v", test.densityOfBoth, got, test.want)
		}
	}
}

func TestTheTablesThatMissMostAreStudiedFirst(t *testing.T) {
	shape := func(table pinot.TableName, missed int64, view pinot.TableName) traffic.Shape {
		return traffic.Shape{Specimen: "a query", Tables: []pinot.TableName{table}, Count: 100, Missed: missed, View: view}
	}
	var got []string
	for _, missed := range byTable([]traffic.Shape{
		shape("once", 70, ""),
		shape("twice", 50, ""),
		shape("TWICE_OFFLINE", 40, ""),
		shape("mostly_served", 49, "v"),
		shape("mostly_missed", 60, "v"),
		{Tables: []pinot.TableName{"no_view_could_answer"}, Count: 100, Missed: 100},
	}) {
		got = append(got, fmt.Sprint(missed.table, " ", missed.count))
	}
	want := []string{"twice 90", "once 70", "mostly_missed 60"}
	if !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestASetIsProposedOnlyWhereItsBytesPay(t *testing.T) {
	const query = "SELECT city, COUNT(DISTINCT buyer) FROM sales GROUP BY city"
	// Either way the view has a thousandth of the rows. What differs is how often a buyer comes back within a day.
	for densityOfBuyers, proposed := range map[float64]bool{0.05: true, 0.95: false} {
		p := newProfile(t)
		p.bytes = 8 * p.rows
		request, program := p.specimen(traffic.Shape{Specimen: query})
		d, fits := p.fit(request, 0, func(nulls bool) design { return p.draft(program, false, nulls) })
		if !fits || len(d.measures) != 1 {
			t.Fatalf("got the design %v, want one that stores the set", d)
		}
		p.sampled = []sampled{{d, 0.001}, {d.withValues(d.states()[0]), densityOfBuyers}}
		s := &search{profile: p, needs: []*need{{designs: []design{d}, rows: float64(p.rows)}}}
		choose(t.Context(), []*search{s})
		got := s.proposals(t.Context(), nil)
		if (len(got) == 1) != proposed {
			t.Errorf("with %v buyers to a row: got %v", densityOfBuyers, got)
		}
		if len(got) == 1 && (got[0].Bytes < p.bytes/50 || got[0].Bytes > p.bytes/10) {
			t.Errorf("got %d bytes of the table's %d, want about 4%%", got[0].Bytes, p.bytes)
		}
	}
}

func TestStepsBecomeKeys(t *testing.T) {
	p := newProfile(t)
	request, program := p.specimen(traffic.Shape{Specimen: "SELECT FUNNELCOUNT(STEPS(shop = 'a', shop = 'b'), CORRELATE_BY(buyer)) FROM sales"})
	d, _ := p.fit(request, 0, func(nulls bool) design { return p.draft(program, false, nulls) })
	got := strings.Join(strings.Fields(p.statement(d, "v").QueryText), " ")
	if want := "DISTINCTCOUNT(buyer) AS distinctcount_buyer FROM sales GROUP BY day_start, shop"; !strings.HasSuffix(got, want) {
		t.Errorf("got %s, want it to end in %s", got, want)
	}
}

func TestADailyViewDoesNotAnswerARollingDay(t *testing.T) {
	const query = "SELECT city, SUM(amount) FROM sales WHERE ts >= 1 GROUP BY city"
	p := newProfile(t)
	request, _ := p.specimen(traffic.Shape{Specimen: query})
	daily, err := define.Compile(t.Context(), p.statement(needFor(t, p, query).designs[0], "daily"), p.target(), define.Offline{TypeOf: roughType})
	if err != nil {
		t.Fatal(err)
	}
	for name, test := range map[string]struct {
		span            timerange.Span
		miss            reason.Code
		built, answered bool
	}{
		"the last 24 hours":            {timerange.Day, reason.GrainTooCoarse, true, false},
		"since 24 hours ago":           {timerange.Day, reason.NoValidBuckets, true, false},
		"the last hour":                {timerange.Hour, reason.NoView, false, false},
		"yesterday, before the build":  {timerange.Day, reason.NoValidBuckets, false, true},
		"yesterday, before the view":   {timerange.Day, reason.NoView, true, true},
		"a week whose buckets are old": {7 * timerange.Day, reason.NoValidBuckets, true, true},
	} {
		view := &catalog.Entry{View: daily.View}
		if test.built {
			view.LastPass = timerange.At(p.taken)
		}
		shape := traffic.Shape{Specimen: query, Bounded: 1, Spanned: float64(test.span), Reason: test.miss, Seen: view.Created + 1}
		if got := p.answers(view, shape, request); got != test.answered {
			t.Errorf("%s: answered is %v", name, got)
		}
	}
}

func TestALimitOnBytesKeepsViewsApartOrOut(t *testing.T) {
	for mostBytes, want := range map[int64]int{0: 1, 4 << 20: 2, 1 << 10: 0} {
		p := newProfile(t)
		city, shop := needFor(t, p, "SELECT city, COUNT(*) FROM sales GROUP BY city"), needFor(t, p, "SELECT shop, COUNT(*) FROM sales GROUP BY shop")
		p.sampled = []sampled{{city.designs[0], 0.001}, {shop.designs[0], 0.001}, {city.designs[0].union(shop.designs[0]), 0.005}}
		s := &search{profile: p, needs: []*need{city, shop}, mostBytes: mostBytes}
		choose(t.Context(), []*search{s})
		if got := s.picks(t.Context()); len(got) != want {
			t.Errorf("with a limit of %d bytes: got %d views, want %d", mostBytes, len(got), want)
		}
	}
}
