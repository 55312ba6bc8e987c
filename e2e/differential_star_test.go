package e2e

import (
	"cmp"
	"strings"
	"testing"

	"decant/internal/verify/answers"
)

// star is a fact table with three dimensions, which its SQL calls @sales, @shops, @items and @lands.
// Shops have missing, null and repeated keys, except in every other version, in which each sale has exactly one.
type star struct {
	prefix                     string
	sales, shops, items, lands *table
	dice                       dice
	// soundShops and soundItems say that the current version of that dimension has one row for each key.
	soundShops, soundItems bool
	inMemory               bool
	declaresNulls          bool
	timestamps             bool
}

const starDays = 6

var (
	starItems    = []string{"ant", "bee", "o'cat", "été"}
	starChannels = []any{"web", "till", "web", nil}
)

// starViews are built in this order. The last is built from the first.
var starViews = []string{
	`CREATE MATERIALIZED VIEW @daily REFRESH MANUAL PROPERTIES ('bucketTimePeriod' = '3d') AS
	SELECT DATETRUNC('DAY', ts) AS day_start, shop, item, channel, COUNT(*) AS n, SUM(qty) AS sold, SUM(price) AS takings,
		MIN(qty) AS fewest, MAX(price) AS dearest, SUM(qty * price) AS worth, SUM(qty * buyer) AS huge
	FROM @sales GROUP BY 1, 2, 3, 4`,
	`CREATE MATERIALIZED VIEW @buyers REFRESH MANUAL AS SELECT buyer, paid, SUM(qty) AS sold, SUM(price) AS takings FROM @sales GROUP BY 1, 2`,
	`CREATE MATERIALIZED VIEW @nulls REFRESH MANUAL PROPERTIES ('bucketTimePeriod' = '6d', 'nullHandlingEnabled' = 'true') AS
	SELECT DATETRUNC('DAY', ts) AS day_start, SUM(qty * price) AS worth, shop, item, channel, SUM(qty) AS sold, SUM(price) AS takings, COUNT(price) AS priced, MIN(qty) AS fewest, MAX(price) AS dearest
	FROM @sales GROUP BY day_start, shop, item, channel`,
	`CREATE MATERIALIZED VIEW @inner REFRESH MANUAL PROPERTIES ('bucketTimePeriod' = '3d') AS
	SELECT DATETRUNC('DAY', f.ts) AS day_start, s.region, s.area, i.kind, f.paid, COUNT(*) AS n, SUM(f.qty) AS sold, SUM(f.price) AS takings,
		MIN(f.qty) AS fewest, MAX(f.price) AS dearest, SUM(f.qty * i.weight) AS carried, SUM(f.qty * f.buyer) AS huge
	FROM @sales f JOIN @shops s ON f.shop = s.id JOIN @items i ON f.item = i.label GROUP BY 1, 2, 3, 4, 5`,
	`CREATE MATERIALIZED VIEW @outer REFRESH MANUAL AS
	SELECT s.region, s.area, f.item, f.paid, SUM(f.qty) AS sold, MAX(f.price) AS dearest
	FROM @sales f LEFT JOIN @shops s ON f.shop = s.id GROUP BY 1, 2, 3, 4`,
	`CREATE MATERIALIZED VIEW @snowflake REFRESH MANUAL AS
	SELECT continent, s.id, paid, qty, COUNT(*) AS n, SUM(price) AS takings
	FROM @sales, @shops s, @lands WHERE shop = s.id AND land = code AND qty > 2 GROUP BY 1, 2, 3, 4`,
	`CREATE MATERIALIZED VIEW @stacked REFRESH MANUAL AS
	SELECT DATETRUNC('WEEK', day_start) AS week_start, channel, item, SUM(n) AS n_all, SUM(sold) AS all_sold, MAX(dearest) AS top
	FROM @daily GROUP BY 1, 2, 3`,
}

// newStar loads the tables. The variant decides what differs between stars.
func newStar(t *testing.T, c *cluster, prefix string, variant int, d dice) *star {
	s := &star{prefix: prefix, dice: d, inMemory: variant%4 != 0, timestamps: variant%2 == 0, soundShops: variant%3 == 0, soundItems: true}
	s.declaresNulls = variant%7 == 3
	storesNulls := variant%5 != 2
	create := func(name string, spec tableSpec, timeless bool) *table {
		spec.name = s.fill("@" + name)
		spec.edit = func(schema, config object) {
			config["tableIndexConfig"] = object{"nullHandlingEnabled": storesNulls}
			if s.declaresNulls {
				schema["enableColumnBasedNullHandling"] = true
			}
			if timeless {
				delete(schema, "dateTimeFieldSpecs")
				delete(config["segmentsConfig"].(object), "timeColumnName")
			}
		}
		return c.newTable(t, spec)
	}
	time := "ts LONG"
	if s.timestamps {
		time = "ts TIMESTAMP"
	}
	s.sales = create("sales", tableSpec{dimensions: "shop INT, item STRING, channel STRING, buyer INT, paid BOOLEAN", metrics: "qty INT, price DOUBLE", time: time}, false)
	s.shops = create("shops", tableSpec{dimensions: "id INT, region STRING, area INT, land LONG"}, true)
	s.items = create("items", tableSpec{dimensions: "label STRING, kind STRING, weight INT"}, true)
	s.lands = create("lands", tableSpec{dimensions: "code INT, continent STRING"}, true)
	s.sales.upload(t, "early", s.someSales(1500, 0, starDays/2))
	s.sales.upload(t, "late", s.someSales(1500, starDays/2, starDays))
	s.shops.upload(t, "all", s.someShops())
	s.items.upload(t, "all", s.someItems())
	s.lands.upload(t, "all", []object{{"code": 0, "continent": "asia"}, {"code": 1, "continent": "europe"}, {"code": 2, "continent": "asia"}})
	return s
}

func (s *star) fill(text string) string { return strings.ReplaceAll(text, "@", s.prefix+"_") }

// someSales have prices in quarters, so that sums are exact and ties are the same in any order of addition.
// A buyer's number times a quantity may not fit an INT.
func (s *star) someSales(n int, fromDay, toDay int64) []object {
	d := s.dice
	rows := make([]object, n)
	for i := range rows {
		rows[i] = object{
			"ts": day0 + fromDay*day + d.Int64N((toDay-fromDay)*day), "shop": anyOf[any](d, 1, 2, 3, 4, 5, 1, 2, nil),
			"item": anyOf(d, starItems...), "channel": anyOf(d, starChannels...), "buyer": d.IntN(90) * 10_000_000,
			"paid": d.chance(70), "qty": 1 + d.IntN(6), "price": float64(d.IntN(4000)-400) / 4,
		}
	}
	return rows
}

func (s *star) someShops() (rows []object) {
	ids := []any{1, 2, 2, 3, 3, 4, 9, nil}
	if s.soundShops {
		ids = []any{1, 2, 3, 4, 5, 9, nil}
	}
	for i, id := range ids {
		region := []any{"north", "south", nil, "east"}[(i+s.dice.IntN(2))%4]
		rows = append(rows, object{"id": id, "region": region, "area": 10 * s.dice.IntN(3), "land": s.dice.IntN(3)})
	}
	return rows
}

func (s *star) someItems() (rows []object) {
	labels := starItems
	if !s.soundItems {
		labels = append([]string{"ant", "yak"}, starItems[:3]...) // which drops about as many rows as it repeats
	}
	for i, label := range labels {
		rows = append(rows, object{"label": label, "kind": []string{"food", "toy"}[(i+s.dice.IntN(2))%2], "weight": 1 + s.dice.IntN(5)})
	}
	return rows
}

// changeFacts adds a segment to the later days or after them, or replaces one.
func (s *star) changeFacts(t *testing.T) {
	switch s.dice.IntN(3) {
	case 0:
		s.sales.upload(t, "added", s.someSales(200, starDays-1, starDays+1))
	case 1:
		s.sales.upload(t, "added", s.someSales(200, starDays, starDays+1))
	default:
		s.sales.upload(t, "early", s.someSales(1400, 0, starDays/2))
	}
}

// replaceDimensions gives each version another number of rows than the one before, which upload waits for.
func (s *star) replaceDimensions(t *testing.T) {
	s.soundShops = !s.soundShops
	s.shops.upload(t, "all", s.someShops())
	if s.dice.chance(50) {
		s.soundItems = false
		s.items.upload(t, "all", s.someItems())
	}
}

// awaitNoticed waits out the delay with which Decant may see a change, and one engine after the other.
func (s *star) awaitNoticed(t *testing.T, d *decant) {
	// The multi-stage engine takes in a new segment a moment later than the other, for which upload waits.
	count := "SELECT COUNT(*) FROM " + s.sales.name + " WHERE qty > 0"
	eventually(t, func() error {
		staged := firstCount(d.ask(t, answers.Query{SQL: multiStage + count}))
		single := firstCount(d.ask(t, answers.Query{SQL: count}))
		return unless(staged == single, "the engines count %d and %d sales", staged, single)
	})
	for _, text := range []string{
		"SELECT shop, SUM(qty) FROM @sales GROUP BY 1",
		"SELECT region, kind, SUM(qty * weight) FROM @sales JOIN @shops ON shop = id JOIN @items ON item = label GROUP BY 1, 2",
	} {
		eventually(t, func() error {
			got, err := d.compare(t, answers.Query{SQL: multiStage + s.fill(text)})
			return cmp.Or(err, unless(got.Result() != "data_changed" && got.Result() != "query_failed", "the plan ended in %s", got.Result()))
		})
	}
}
