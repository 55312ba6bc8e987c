package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"decant/internal/pinot"
)

// The tables of the Star Schema Benchmark, with the columns that its queries read. The rows
// follow its specification in their domains and proportions, but are not those of its generator.

// starTable is a table with no time column. Its columns are a name and a type each, with commas between.
type starTable struct {
	name, columns string
	rows          int
	// row gives the values of the columns, in their order.
	row func(i int, random *rand.Rand) []any
}

const (
	starDays = 2556
	// segmentRows keeps each upload small enough for the controller to build.
	segmentRows = 100_000
	// madeUpStar marks the tables that this file made, and so may delete.
	madeUpStar = "decant.madeUpStar"
)

var (
	regions = []string{"AFRICA", "AMERICA", "ASIA", "EUROPE", "MIDDLE EAST"}
	// nations has five for each region, in the same order.
	nations = strings.Split("ALGERIA,ETHIOPIA,KENYA,MOROCCO,MOZAMBIQUE,ARGENTINA,BRAZIL,CANADA,PERU,UNITED STATES,CHINA,INDIA,INDONESIA,JAPAN,VIETNAM,"+
		"FRANCE,GERMANY,ROMANIA,RUSSIA,UNITED KINGDOM,EGYPT,IRAN,IRAQ,JORDAN,SAUDI ARABIA", ",")
)

func starDay(i int) time.Time { return time.Date(1992, 1, 1+i, 0, 0, 0, 0, time.UTC) }

func dateKey(t time.Time) int { return t.Year()*10000 + int(t.Month())*100 + t.Day() }

// places gives each row a key, a city, a nation and a region. The rows go round the 250 cities, from the one that is given.
func places(first int) func(int, *rand.Rand) []any {
	return func(i int, _ *rand.Rand) []any {
		nation := (first + i) % len(nations)
		city := fmt.Sprintf("%-9.9s%d", nations[nation], (first+i)/len(nations)%10)
		return []any{i, city, nations[nation], regions[nation/5]}
	}
}

// star is the five tables.
type star struct{ lineorder, dates, customer, supplier, part starTable }

func (s star) tables() []starTable {
	return []starTable{s.dates, s.customer, s.supplier, s.part, s.lineorder}
}

func newStar(facts int) star {
	var s star
	s.dates = starTable{"bench_ssb_dates", "d_datekey INT, d_year INT, d_yearmonthnum INT, d_yearmonth STRING, d_weeknuminyear INT", starDays, func(i int, _ *rand.Rand) []any {
		t := starDay(i)
		return []any{dateKey(t), t.Year(), dateKey(t) / 100, t.Format("Jan2006"), (t.YearDay()-1)/7 + 1}
	}}
	s.customer = starTable{"bench_ssb_customer", "c_custkey INT, c_city STRING, c_nation STRING, c_region STRING", max(facts/200, 250), places(0)}
	s.supplier = starTable{"bench_ssb_supplier", "s_suppkey INT, s_city STRING, s_nation STRING, s_region STRING", max(facts/3000, 250), places(0)}
	s.part = starTable{"bench_ssb_part", "p_partkey INT, p_mfgr STRING, p_category STRING, p_brand1 STRING", max(facts/30, 1000), func(i int, _ *rand.Rand) []any {
		maker := fmt.Sprint("MFGR#", 1+i%5)
		category := fmt.Sprint(maker, 1+i/5%5)
		return []any{i, maker, category, fmt.Sprint(category, 1+i/25%40)}
	}}
	const lineColumns = "lo_orderdate INT, lo_custkey INT, lo_suppkey INT, lo_partkey INT, lo_quantity INT, lo_discount INT, lo_extendedprice INT, lo_revenue INT, lo_supplycost INT"
	s.lineorder = starTable{"bench_ssb_lineorder", lineColumns, facts, func(i int, random *rand.Rand) []any {
		quantity := 1 + random.IntN(50)
		discount := random.IntN(11)
		price := 900 + random.IntN(1100)
		return []any{
			dateKey(starDay(i * starDays / facts)), random.IntN(s.customer.rows), random.IntN(s.supplier.rows), random.IntN(s.part.rows),
			quantity, discount, quantity * price, quantity * price * (100 - discount) / 100, price * 6 / 10,
		}
	}}
	return s
}

func (t starTable) schema() pinot.Schema {
	schema := pinot.Schema{Name: t.name}
	for column := range strings.SplitSeq(t.columns, ", ") {
		name, dataType, _ := strings.Cut(column, " ")
		schema.Dimensions = append(schema.Dimensions, pinot.Field{Name: name, Type: pinot.DataType(dataType)})
	}
	return schema
}

// create makes the table anew, with its rows.
func (t starTable) create(ctx context.Context, client *pinot.Client) error {
	if err := t.delete(ctx, client); err != nil {
		return err
	}
	config := pinot.TableConfig{Name: pinot.TableName(t.name), Type: pinot.Offline}
	config.Segments.Replication = "1"
	config.Metadata.Custom = map[string]string{madeUpStar: "true"}
	// Pinot refuses a name while its servers are still dropping an earlier table.
	creating, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	if err := await(creating, time.Second, func() error { return client.CreateTable(creating, t.schema(), config) }); err != nil {
		return err
	}
	return t.upload(ctx, client)
}

// upload replaces the table's segments.
func (t starTable) upload(ctx context.Context, client *pinot.Client) error {
	random := rand.New(rand.NewPCG(1, 1))
	fields := t.schema().Dimensions
	for first := 0; first < t.rows; first += segmentRows {
		var body bytes.Buffer
		for i := first; i < min(first+segmentRows, t.rows); i++ {
			record := map[string]any{}
			for k, value := range t.row(i, random) {
				record[fields[k].Name] = value
			}
			if err := json.NewEncoder(&body).Encode(record); err != nil {
				return err
			}
		}
		if err := client.Ingest(ctx, pinot.TableName(t.name), fmt.Sprint("from_", first), &body); err != nil {
			return err
		}
	}
	return nil
}

// delete fails if the name is that of somebody's own table.
func (t starTable) delete(ctx context.Context, client *pinot.Client) error {
	configs, err := client.Configs(ctx, pinot.TableName(t.name))
	switch {
	case errors.Is(err, pinot.ErrNoTable):
		return nil
	case err != nil:
		return err
	case slices.ContainsFunc(configs, func(c pinot.TableConfig) bool { return c.Metadata.Custom[madeUpStar] == "" }):
		return fmt.Errorf("the cluster has a table %s that the benchmark did not make", t.name)
	}
	return client.DeleteTable(ctx, pinot.TableName(t.name))
}

// loadStar makes the tables for this run alone, since the case changes one of them.
func (r *rig) loadStar(ctx context.Context, client *pinot.Client, s star) error {
	defer step("Loading the star schema")()
	for _, table := range s.tables() {
		r.atClose(func() {
			if err := table.delete(context.Background(), client); err != nil {
				progress("A table is left behind: %v", err)
			}
		})
		r.loaded[table.name] = true
		if err := table.create(ctx, client); err != nil {
			return err
		}
		if err := r.awaitRows(ctx, table.name, table.rows); err != nil {
			return err
		}
	}
	return nil
}
