package pinot

import (
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"math"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"decant/internal/quirk"
	"decant/internal/sql"
	"decant/sketches"
)

// Release is a version of Pinot. Package quirk says what each one does.
type Release = quirk.Release

// Cluster is what the controller says about itself.
type Cluster struct {
	Name    string
	Release Release
}

// Cluster asks the controller for the cluster's name and release.
func (c *Client) Cluster(ctx context.Context) (Cluster, error) {
	var info struct{ ClusterName string }
	if err := c.get(ctx, route{path: "/cluster/info"}, &info); err != nil {
		return Cluster{}, err
	}
	var versions map[string]string
	if err := c.get(ctx, route{path: "/version"}, &versions); err != nil {
		return Cluster{}, err
	}
	for _, jar := range []string{"pinot-controller", "pinot-distribution", "pinot-core", "pinot-json"} {
		if release, err := quirk.ParseRelease(versions[jar]); err == nil {
			return Cluster{Name: info.ClusterName, Release: release}, nil
		}
	}
	return Cluster{}, errors.New("the controller's /version names no release of Pinot")
}

// Settings are the brokers' settings that change a table's answers.
type Settings struct {
	Release       Release
	DefaultLimit  int
	MaxLimit      int // the broker refuses, or quietly lowers, a LIMIT above this
	NullHandling  bool
	HLLSize       int  // log2m of a one-argument HLL
	ExactDistinct bool // DISTINCTCOUNT is not swapped for an approximation
	IgnoresCase   bool // of table and column names
	Zone          Zone
}

// ErrNoData says that a probe found no segment to run on.
var ErrNoData = errors.New("the table has no rows yet")

// ErrBrokersDiffer says that no one set of settings holds for a table.
var ErrBrokersDiffer = errors.New("the brokers differ in time zone, limits, null handling or sketch size")

// ProbeSettings learns the settings by asking each broker that answers for the
// table, and fails if they disagree.
func (c *Client) ProbeSettings(ctx context.Context, cluster Cluster, table *Table) (*Settings, error) {
	var agreed *Settings
	failure := errNoBroker
	for _, broker := range c.EachBroker(table.Name) {
		settings, err := broker.probeBroker(DespiteUnavailable(ctx), table)
		switch {
		case errors.Is(err, ErrOverQuota): // that broker answers callers, so its settings count
			return nil, fmt.Errorf("probe the broker's settings: %w", err)
		case err != nil:
			failure = err
		case agreed != nil && !reflect.DeepEqual(agreed, settings):
			return nil, ErrBrokersDiffer
		default:
			agreed = settings
		}
	}
	if agreed == nil {
		return nil, fmt.Errorf("probe the broker's settings: %w", failure)
	}
	agreed.Release = cluster.Release
	return agreed, nil
}

func (c *Client) probeBroker(ctx context.Context, table *Table) (*Settings, error) {
	settings := &Settings{}
	for _, probe := range []func(context.Context, TableName, *Settings) error{c.probeAggregates, c.probeLimits, c.probeZone} {
		if err := probe(ctx, table.Name, settings); err != nil {
			return nil, err
		}
	}
	return settings, c.probeCase(ctx, table, settings)
}

func (c *Client) probeAggregates(ctx context.Context, table TableName, settings *Settings) error {
	text := fmt.Sprintf("SELECT DISTINCTCOUNTRAWHLL(%[1]v), SUM(%[1]v), DISTINCTCOUNT(%[1]v) FROM %v WHERE %v", DocID, table.SQL(), NoRows)
	result, err := c.Query(ctx, Query{Table: table, SQL: text})
	if err != nil {
		return err
	}
	rows, err := result.Rows(Zone{})
	if err != nil {
		return err
	}
	if len(rows) == 0 || result.ServersQueried == 0 {
		return ErrNoData
	}
	settings.NullHandling = rows[0][1].IsNull()
	settings.ExactDistinct = result.Table.Schema.Names[2] == "distinctcount($docId)"
	hll, err := hex.DecodeString(rows[0][0].Text())
	if err == nil {
		settings.HLLSize, err = sketches.HLLSize(hll)
	}
	return err
}

var explainedLimit = regexp.MustCompile(`^BROKER_REDUCE\(.*limit:(\d+)`)

// probeLimits reads the limit in force from query plans.
func (c *Client) probeLimits(ctx context.Context, table TableName, settings *Settings) (err error) {
	explain := func(clause string) (int, error) {
		text := fmt.Sprintf("EXPLAIN PLAN FOR SELECT %v FROM %v WHERE %v%s", DocID, table.SQL(), NoRows, clause)
		rows, err := c.Select(ctx, Query{Table: table, SQL: text})
		for _, row := range rows {
			match := explainedLimit.FindStringSubmatch(row[0].Text())
			if match != nil {
				return strconv.Atoi(match[1])
			}
		}
		return 0, errors.Join(errors.New("the broker's plan shows no limit"), err)
	}
	settings.DefaultLimit, err = explain("")
	if err != nil {
		return err
	}
	for limit := math.MaxInt32; ; limit /= 2 {
		settings.MaxLimit, err = explain(" LIMIT " + strconv.Itoa(limit))
		if !HasCode(err, CodeValidation) || limit == 0 {
			return err
		}
	}
}

// probeCase names a column in the wrong letter case.
func (c *Client) probeCase(ctx context.Context, table *Table, settings *Settings) error {
	name := table.Schema.Fields()[0].Name
	wrong := strings.ToUpper(name)
	if wrong == name {
		wrong = strings.ToLower(name)
	}
	text := fmt.Sprintf("SELECT %v FROM %v WHERE %v LIMIT 1", sql.Col(wrong), table.Name.SQL(), NoRows)
	result, err := c.Query(ctx, Query{Table: table.Name, SQL: text})
	settings.IgnoresCase = err == nil && wrong != name && result.Table != nil
	exception, isException := errors.AsType[*QueryError](err)
	if isException && slices.Contains(QueryFaults, exception.Code) {
		return nil // any other exception says nothing about the name
	}
	return err
}
