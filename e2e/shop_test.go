package e2e

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"decant/internal/app"
	"decant/internal/quirk"
	"decant/internal/sql"
	"decant/internal/verify/answers"
)

// shop is a Decant with tables to join. In its SQL, @name is one of those tables as the
// multi-stage engine of any release knows it, and #name is a name of the test's own.
type shop struct {
	*decant
	prefix string
	tables map[string]*table
}

// shopTables gives each table's dimensions, and its rows at some turn of a test.
var shopTables = map[string]struct {
	dimensions string
	rows       int
	row        func(i, turn int) object
}{
	"orders": {"id INT, customer INT, product INT, promo INT, amount DOUBLE", 60, func(i, turn int) object {
		return object{"id": 1000*turn + i, "customer": (i + turn) % 7, "product": i % 5, "promo": i % 4, "amount": float64(i*(turn+3)%41) / 4}
	}},
	"customers": {"id INT, name STRING, nation INT", 7, func(i, turn int) object {
		return object{"id": i, "name": fmt.Sprint("customer ", i, "/", turn), "nation": (i + turn) % 4}
	}},
	"nations":  {"id INT, name STRING, region INT", 4, func(i, _ int) object { return object{"id": i, "name": fmt.Sprint("nation ", i), "region": i % 3} }},
	"regions":  {"id INT, name STRING", 3, func(i, _ int) object { return object{"id": i, "name": fmt.Sprint("region ", i)} }},
	"products": {"id INT, name STRING", 5, func(i, _ int) object { return object{"id": i, "name": fmt.Sprint("product ", i)} }},
	// There is no promotion 0.
	"promos": {"id INT, campaign STRING", 3, func(i, turn int) object { return object{"id": i + 1, "campaign": fmt.Sprint("campaign ", (i+turn)/2)} }},
	"lineitem": {"l_suppkey INT, l_extendedprice DOUBLE, l_discount DOUBLE, l_shipdate STRING", 40, func(i, turn int) object {
		return object{
			"l_suppkey": (i + turn) % 6, "l_extendedprice": 100 * (i + 1) * (turn + 1), "l_discount": float64(i%3) / 8,
			"l_shipdate": fmt.Sprintf("1996-%02d-15", i%5+1),
		}
	}},
	"supplier": {"s_suppkey INT, s_name STRING, s_address STRING, s_phone STRING", 6, func(i, turn int) object {
		return object{"s_suppkey": i, "s_name": fmt.Sprint("supplier ", i), "s_address": fmt.Sprint(i+turn, " High Street"), "s_phone": fmt.Sprint("555-010", i)}
	}},
}

// openShop makes some of the shopTables. Orders have a segment for each of three days.
func openShop(t *testing.T, names ...string) *shop {
	t.Helper()
	return openShopWith(t, func(*app.Config) {}, names...)
}

func openShopWith(t *testing.T, configure func(*app.Config), names ...string) *shop {
	t.Helper()
	c := *realPinot(t)
	c.broker = c.joinBroker(t)
	s := &shop{prefix: unique("shop") + "_", tables: map[string]*table{}}
	for _, name := range names {
		s.tables[name] = c.newTable(t, tableSpec{name: s.prefix + name, dimensions: shopTables[name].dimensions, edit: func(schema, config object) {
			if name == "promos" {
				schema["primaryKeyColumns"], config["isDimTable"] = []string{"id"}, true
				config["ingestionConfig"] = object{"batchIngestionConfig": object{"segmentIngestionType": "REFRESH"}}
			}
		}})
	}
	for _, name := range names {
		for d := range map[bool]int{true: 3, false: 1}[name == "orders"] {
			s.load(t, name, d, d)
		}
	}
	s.decant = c.startDecant(t, func(config *app.Config) {
		if c.release.Has(quirk.SharesPlanner) {
			config.Broker = []string{c.broker}
		}
	}, configure)
	return s
}

// load uploads or replaces a table's segment for a day. Each turn gives other rows, and one more.
func (s *shop) load(t *testing.T, name string, d, turn int) {
	t.Helper()
	var rows []object
	for i := range shopTables[name].rows + turn {
		row := shopTables[name].row(i, turn)
		row["ts"] = day0 + int64(d)*day + int64(i%9)*hour/2
		rows = append(rows, row)
	}
	s.upload(t, name, fmt.Sprint("day", d), rows)
}

// upload also waits for the multi-stage engine, which sees a new segment later.
func (s *shop) upload(t *testing.T, name, segment string, rows []object) {
	t.Helper()
	tb := s.tables[name]
	if tb.upload(t, segment, rows); !tb.release.AtLeast(1, 2) {
		return
	}
	eventually(t, func() error {
		reply := tb.ask(t, answers.Query{SQL: fmt.Sprintf("%sSELECT COUNT(*) FROM %s WHERE $segmentName = '%s'", multiStage, tb.name, segment)})
		return unless(firstCount(reply) == int64(len(rows)), "the multi-stage engine sees %d rows of %s (%v)", firstCount(reply), segment, reply.Err())
	})
}

var shopName = regexp.MustCompile(`[@#]\w+`)

func (s *shop) sql(text string) string {
	return shopName.ReplaceAllStringFunc(text, func(name string) string {
		if name[0] == '@' {
			return s.prefix + name[1:] + "_OFFLINE"
		}
		return s.prefix + name[1:]
	})
}

// run runs a statement that must succeed. What it creates is dropped when the test ends.
func (s *shop) run(t *testing.T, statement string) *answers.Reply {
	t.Helper()
	reply := s.try(t, statement)
	if err := reply.Err(); err != nil {
		t.Fatalf("%s: %v", statement, err)
	}
	if script, err := sql.Parse(s.sql(statement)); err == nil {
		if create, ok := script.Statement.(*sql.CreateView); ok {
			t.Cleanup(func() {
				s.try(t, (&sql.DropView{Plain: create.Plain, IfExists: true, Name: create.Name, Cascade: true}).String())
			})
		}
	}
	return reply
}

func (s *shop) try(t *testing.T, statement string) *answers.Reply {
	t.Helper()
	return s.query(t, answers.Query{SQL: s.sql(statement)})
}

// refuses checks that a statement fails with a message that has each of some pieces.
func (s *shop) refuses(t *testing.T, statement string, pieces ...string) {
	t.Helper()
	err := s.try(t, statement).Err()
	if err == nil || slices.ContainsFunc(pieces, func(piece string) bool { return !strings.Contains(err.Error(), s.sql(piece)) }) {
		t.Errorf("%s\ngot %v, want an error with %q", statement, err, pieces)
	}
}

const multiStage = "SET useMultistageEngine = true; "

// direct asks the broker for all the rows of a query, which must have some.
func (s *shop) direct(t *testing.T, query string) *answers.Reply {
	t.Helper()
	if !strings.HasPrefix(query, multiStage) {
		query += " LIMIT 1000000"
	}
	reply := s.ask(t, answers.Query{SQL: s.sql(query)})
	if err := reply.Err(); err != nil || len(reply.ResultTable.Rows) == 0 {
		t.Fatalf("%s: %d rows: %v", query, len(reply.ResultTable.Rows), err)
	}
	return reply
}

// matches compares a view, read by name, with the broker's answer.
func (s *shop) matches(t *testing.T, view string, want *answers.Reply) error {
	t.Helper()
	schema := want.ResultTable.DataSchema
	var columns []string
	for _, name := range schema.ColumnNames {
		columns = append(columns, `"`+name+`"`)
	}
	read := func() *answers.Reply {
		return s.try(t, fmt.Sprintf("SELECT %s FROM %s LIMIT 1000000", strings.Join(columns, ", "), view))
	}
	got := read()
	// A time key that Pinot gives as epoch milliseconds is a TIMESTAMP in a view.
	for i, wanted := range schema.ColumnDataTypes {
		if got.Err() == nil && wanted == "LONG" && got.ResultTable.DataSchema.ColumnDataTypes[i] == "TIMESTAMP" {
			columns[i] = fmt.Sprintf("CAST(%[1]s AS LONG) AS %[1]s", columns[i])
			got = read()
		}
	}
	if err := answers.Diff(got, want, answers.Tolerance{AnyOrder: true}); err != nil {
		return fmt.Errorf("view %s: %w", view, err)
	}
	return nil
}

// equals checks a view that must be up to date.
func (s *shop) equals(t *testing.T, view, query string) {
	t.Helper()
	if err := s.matches(t, view, s.direct(t, query)); err != nil {
		t.Error(err)
	}
}

// follows waits until a view equals a query, and gives the rows as sorted text.
func (s *shop) follows(t *testing.T, view, query string) []string {
	t.Helper()
	var want *answers.Reply
	tries := 0
	eventually(t, func() error {
		if tries++; tries%16 == 1 { // a join is dear, but its answer may lag an upload too
			want = s.direct(t, query)
		}
		return s.matches(t, view, want)
	})
	var rows []string
	for _, row := range want.ResultTable.Rows {
		rows = append(rows, fmt.Sprint(row))
	}
	slices.Sort(rows)
	return rows
}
