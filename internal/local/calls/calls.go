// Package calls makes up call records and loads them into Pinot, for the
// quickstart and the benchmarks.
package calls

import (
	"fmt"
	"iter"
	"math/rand/v2"
	"time"
)

// FirstDay is the Monday on which day 0 begins.
var FirstDay = time.Date(2026, time.February, 23, 0, 0, 0, 0, time.UTC)

// Day gives the start of a day, counted from FirstDay.
func Day(n int) time.Time { return FirstDay.AddDate(0, 0, n) }

// Record is one call.
type Record struct {
	Start        time.Time // callstarttimemillis
	Organisation int       // orgid: org1 is the busiest, then org2, and so on
	OffNet       bool      // on_off_net
	Correlation  uint64    // correlationid: the legs of a transferred call share one
	Seconds      int       // duration
}

func (r Record) network() string {
	if r.OffNet {
		return "off_net"
	}
	return "on_net"
}

// Row gives the record's values by column.
func (r Record) Row() map[string]any {
	return map[string]any{
		timeColumn: r.Start.UnixMilli(), "orgid": fmt.Sprint("org", r.Organisation), "on_off_net": r.network(),
		"correlationid": fmt.Sprintf("%012x", r.Correlation), "duration": r.Seconds,
	}
}

// appendJSON is Row as JSON, fast enough for millions.
func (r Record) appendJSON(out []byte) []byte {
	return fmt.Appendf(out, `{"callstarttimemillis":%d,"correlationid":"%012x","duration":%d,"on_off_net":"%s","orgid":"org%d"}`,
		r.Start.UnixMilli(), r.Correlation, r.Seconds, r.network(), r.Organisation)
}

// Generator gives the same records whenever it is asked the same thing.
type Generator struct {
	Seed uint64
	// Organisations is how many there are; 200 by default. Their sizes follow Zipf's law.
	Organisations int
}

// Records makes n calls that start in [from, to), in no order.
func (g Generator) Records(n int, from, to time.Time) iter.Seq[Record] {
	if g.Organisations < 1 {
		g.Organisations = 200
	}
	return func(yield func(Record) bool) {
		random := rand.New(rand.NewPCG(g.Seed, uint64(from.UnixNano())))
		organisations := rand.NewZipf(random, 1.2, 1, uint64(g.Organisations-1))
		span := max(to.Sub(from).Milliseconds(), 1)
		var r Record
		for i := range n {
			if transferred := i > 0 && random.IntN(4) == 0; !transferred {
				r.Organisation, r.Correlation = 1+int(organisations.Uint64()), random.Uint64N(1<<48)
			}
			r.Start = from.Add(time.Duration(random.Int64N(span)) * time.Millisecond)
			r.OffNet, r.Seconds = random.IntN(5) < 2, 1+int(180*random.ExpFloat64())
			if !yield(r) {
				return
			}
		}
	}
}

// OnDay makes n calls on one day, counted from FirstDay.
func (g Generator) OnDay(day, n int) iter.Seq[Record] { return g.Records(n, Day(day), Day(day+1)) }
