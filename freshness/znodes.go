package freshness

import (
	"path"
	"slices"

	"decant/internal/pinot"
)

// znodes names the places in ZooKeeper where Pinot records a table.
type znodes struct {
	cluster string // the path of the cluster's root
	table   pinot.TableName
	schema  string
}

var halves = []pinot.TableType{pinot.Offline, pinot.Realtime}

func (z znodes) of(folder string, half pinot.TableType) string {
	return path.Join(z.cluster, folder, string(z.table.With(half)))
}

func (z znodes) config(half pinot.TableType) string { return z.of("PROPERTYSTORE/CONFIGS/TABLE", half) }

func (z znodes) idealState(half pinot.TableType) string { return z.of("IDEALSTATES", half) }

func (z znodes) lineage(half pinot.TableType) string {
	return z.of("PROPERTYSTORE/SEGMENT_LINEAGE", half)
}

func (z znodes) segments(half pinot.TableType) string { return z.of("PROPERTYSTORE/SEGMENTS", half) }

func (z znodes) schemaNode() string { return path.Join(z.cluster, "PROPERTYSTORE/SCHEMAS", z.schema) }

// reloads holds the reload jobs of all tables. Pinot 0.11 keeps them in its parent.
func (z znodes) reloads() string {
	return path.Join(z.cluster, "PROPERTYSTORE/CONTROLLER_JOBS/RELOAD_SEGMENT")
}

func (z znodes) liveInstances() string { return path.Join(z.cluster, "LIVEINSTANCES") }

func (z znodes) messages(instance string) string {
	return path.Join(z.cluster, "INSTANCES", instance, "MESSAGES")
}

// records lists the znodes whose data describes the table, apart from its segments.
func (z znodes) records() []string {
	records := []string{z.schemaNode(), z.reloads(), path.Dir(z.reloads())}
	for _, half := range halves {
		records = append(records, z.config(half), z.idealState(half), z.lineage(half))
	}
	return records
}

// concern reports whether a change to a znode may be a change to the table.
func (z znodes) concern(znode string) bool {
	folders := []string{z.segments(pinot.Offline), z.segments(pinot.Realtime)}
	return slices.Contains(folders, znode) || slices.Contains(folders, path.Dir(znode)) ||
		znode == z.liveInstances() || slices.Contains(z.records(), znode)
}
