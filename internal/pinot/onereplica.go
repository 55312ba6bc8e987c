package pinot

import (
	"strings"
	"sync"
)

// The replicas of an upsert table consume at their own pace, so each has superseded other rows.
// Counts from one prove nothing about what another gave. So all of Decant's own queries of such
// a table ask for the same replica, which every broker picks by the table's name.

// upsertTables knows which of the tables whose configs have been read have upserts.
type upsertTables struct{ names sync.Map }

func (u *upsertTables) learn(table *Table) {
	name := strings.ToLower(string(table.Name))
	if table.Upsert() {
		u.names.Store(name, nil)
	} else {
		u.names.Delete(name)
	}
}

// options are a query's, with those that keep it to one replica if its table needs that.
func (u *upsertTables) options(query Query) Options {
	table, _ := query.Table.SplitType()
	if _, upsert := u.names.Load(strings.ToLower(string(table))); !upsert {
		return query.Options
	}
	options := query.Options.With("useFixedReplica", "true")
	delete(options, "numReplicaGroupsToQuery")
	return options
}
