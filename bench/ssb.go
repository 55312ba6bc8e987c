package main

import (
	"context"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"decant/internal/pinot"
)

// The Star Schema Benchmark of O'Neil, O'Neil and Chen has 13 queries in four flights. Each flight has one join.
const (
	onDate     = " JOIN bench_ssb_dates ON lo_orderdate = d_datekey"
	onCustomer = " JOIN bench_ssb_customer ON lo_custkey = c_custkey"
	onSupplier = " JOIN bench_ssb_supplier ON lo_suppkey = s_suppkey"
	onPart     = " JOIN bench_ssb_part ON lo_partkey = p_partkey"

	flight1 = " FROM bench_ssb_lineorder" + onDate
	flight2 = flight1 + onPart + onSupplier
	flight3 = flight1 + onCustomer + onSupplier
	flight4 = flight3 + onPart

	discounted = "SUM(lo_extendedprice * lo_discount) AS revenue"
	revenue    = "SUM(lo_revenue) AS revenue"
	profit     = "SUM(lo_revenue - lo_supplycost) AS profit"
)

// starQuery is one of the 13. It shows its keys and its measure, in the order of its keys.
type starQuery struct{ name, keys, measure, from, where string }

const (
	twoCities     = "('UNITED KI1', 'UNITED KI5')"
	britishCities = "c_city IN " + twoCities + " AND s_city IN " + twoCities
	sixYears      = " AND d_year >= 1992 AND d_year <= 1997"
	twoMakers     = " AND p_mfgr IN ('MFGR#1', 'MFGR#2')"
)

var starQueries = []starQuery{
	{"1.1", "", discounted, flight1, "d_year = 1993 AND lo_discount BETWEEN 1 AND 3 AND lo_quantity < 25"},
	{"1.2", "", discounted, flight1, "d_yearmonthnum = 199401 AND lo_discount BETWEEN 4 AND 6 AND lo_quantity BETWEEN 26 AND 35"},
	{"1.3", "", discounted, flight1, "d_weeknuminyear = 6 AND d_year = 1994 AND lo_discount BETWEEN 5 AND 7 AND lo_quantity BETWEEN 26 AND 35"},
	{"2.1", "d_year, p_brand1", revenue, flight2, "p_category = 'MFGR#12' AND s_region = 'AMERICA'"},
	{"2.2", "d_year, p_brand1", revenue, flight2, "p_brand1 BETWEEN 'MFGR#2221' AND 'MFGR#2228' AND s_region = 'ASIA'"},
	{"2.3", "d_year, p_brand1", revenue, flight2, "p_brand1 = 'MFGR#2239' AND s_region = 'EUROPE'"},
	{"3.1", "c_nation, s_nation, d_year", revenue, flight3, "c_region = 'ASIA' AND s_region = 'ASIA'" + sixYears},
	{"3.2", "c_city, s_city, d_year", revenue, flight3, "c_nation = 'UNITED STATES' AND s_nation = 'UNITED STATES'" + sixYears},
	{"3.3", "c_city, s_city, d_year", revenue, flight3, britishCities + sixYears},
	{"3.4", "c_city, s_city, d_year", revenue, flight3, britishCities + " AND d_yearmonth = 'Dec1997'"},
	{"4.1", "d_year, c_nation", profit, flight4, "c_region = 'AMERICA' AND s_region = 'AMERICA'" + twoMakers},
	{"4.2", "d_year, s_nation, p_category", profit, flight4, "c_region = 'AMERICA' AND s_region = 'AMERICA' AND d_year IN (1997, 1998)" + twoMakers},
	{"4.3", "d_year, s_city, p_brand1", profit, flight4, "c_region = 'AMERICA' AND s_nation = 'UNITED STATES' AND d_year IN (1997, 1998) AND p_category = 'MFGR#14'"},
}

// shape excludes a year that no row has, so that its text is new at every call.
func (q starQuery) shape(string, question) string {
	textsWritten++
	where := fmt.Sprintf(" WHERE %s AND d_year <> %d", q.where, 3000+textsWritten)
	if q.keys == "" {
		return multiStage + "SELECT " + q.measure + q.from + where
	}
	return fmt.Sprintf("%sSELECT %s, %s%s%s GROUP BY %[2]s ORDER BY %[2]s LIMIT 10000", multiStage, q.keys, q.measure, q.from, where)
}

// starViews are six. The two whose keys would leave nearly a group for each row keep only the rows of some places.
func starViews() (views []view) {
	add := func(name, keys, measure, from string) {
		definition := fmt.Sprintf("REFRESH MANUAL AS SELECT %s, %s%s GROUP BY %[1]s", keys, measure, from)
		views = append(views, view{"bench_ssb_" + name, "bench_ssb_lineorder", definition})
	}
	const somePlaces = " WHERE (c_nation = 'UNITED STATES' OR c_city IN " + twoCities + ") AND (s_nation = 'UNITED STATES' OR s_city IN " + twoCities + ")"
	add("discounts", "d_year, d_yearmonthnum, d_weeknuminyear, lo_discount, lo_quantity", discounted, flight1)
	add("brands", "d_year, p_category, p_brand1, s_region", revenue, flight2)
	add("nations", "d_year, c_region, c_nation, s_region, s_nation", revenue, flight3)
	add("cities", "d_year, d_yearmonth, c_nation, c_city, s_nation, s_city", revenue, flight3+somePlaces)
	add("profits", "d_year, c_region, c_nation, s_region, s_nation, p_mfgr, p_category", profit, flight4)
	add("local_profits", "d_year, c_region, s_nation, s_city, p_category, p_brand1", profit, flight4+" WHERE s_nation = 'UNITED STATES'")
	return views
}

// starSchema measures the 13 queries, and checks their answers again once a dimension has been replaced.
func (r *rig) starSchema(ctx context.Context) error {
	client := pinot.NewClient(r.config)
	r.atClose(client.Close)
	s := newStar(r.scaled(1_000_000, 5000))
	if err := r.loadStar(ctx, client, s); err != nil {
		return err
	}
	d, err := r.startDecant(ctx, s.lineorder.name)
	if err != nil {
		return err
	}
	defer d.stop()
	if err := d.provide(ctx, starViews()...); err != nil {
		return err
	}
	c := contest{rig: r, decant: d, base: s.lineorder.name}
	printQueryHeader("Star Schema Benchmark, %d rows", s.lineorder.rows)
	if err := c.measureStar(ctx); err != nil {
		return err
	}
	return c.replaceSuppliers(ctx, client, s.supplier)
}

func (q starQuery) kind(count int) kind {
	return kind{name: "Query " + q.name, shape: q.shape, span: always(span{}), count: count, target: target{hits: true}}
}

func (c contest) measureStar(ctx context.Context) error {
	const wanted = 50
	var logs float64
	for _, q := range starQueries {
		k := q.kind((c.rig.samples + 2) / 3) // a join takes the base table so long that fewer will do
		res, err := c.measureAtRest(ctx, k)
		if err != nil {
			return fmt.Errorf("%s: %w", k.name, err)
		}
		printRow(k, res)
		logs += math.Log(ratio(res.base.median(), res.decant.median()))
	}
	mean := math.Exp(logs / float64(len(starQueries)))
	fmt.Printf("\nBy geometric mean Decant is %s× as fast as the base tables. Target %d×: %s.\n", figure(mean), wanted, verdict(mean >= wanted))
	return nil
}

// replaceSuppliers moves every supplier to another city. The answers must follow before the views do, and after.
func (c contest) replaceSuppliers(ctx context.Context, client *pinot.Client, suppliers starTable) error {
	const moved = 7
	suppliers.row = places(moved)
	if err := suppliers.upload(ctx, client); err != nil {
		return err
	}
	err := await(ctx, 50*time.Millisecond, func() error {
		count, err := c.rig.askNumber(ctx, c.rig.broker, "SELECT COUNT(*) FROM %s WHERE s_suppkey = 0 AND s_nation = '%s'", suppliers.name, nations[moved])
		if err == nil && count == 0 {
			return fmt.Errorf("table %s still has its old rows", suppliers.name)
		}
		return err
	})
	if err != nil {
		return err
	}
	printHeader("The suppliers are replaced", "Answers that equal Pinot's", "Hits")
	if err := c.checkStar(ctx, "At once"); err != nil {
		return err
	}
	began := time.Now()
	for _, v := range starViews() {
		if err := c.decant.exec(ctx, "REFRESH MATERIALIZED VIEW "+v.name); err != nil {
			return err
		}
	}
	return c.checkStar(ctx, fmt.Sprintf("After a refresh of %s s", figure(time.Since(began).Seconds())))
}

// checkStar asks each query once, and fails if an answer is not Pinot's. The first flight, which reads no supplier, goes last.
func (c contest) checkStar(ctx context.Context, when string) error {
	var res result
	for _, q := range slices.Backward(starQueries) {
		k := q.kind(1)
		got, err := c.askDecant(ctx, k, question{})
		if err != nil {
			return err
		}
		want, err := c.askBase(ctx, k, question{})
		if err != nil {
			return err
		}
		if err := k.compare(exchange{reply: got}, want, strings.ToLower(when)+", Decant and the base tables"); err != nil {
			return err
		}
		res.addDecant(got)
	}
	printCells(when, fmt.Sprintf("%d of %[1]d", len(starQueries)), fmt.Sprint(res.hits))
	return nil
}
