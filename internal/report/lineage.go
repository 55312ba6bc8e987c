package report

import (
	"context"
	"slices"

	"decant/catalog"
	"decant/internal/pinot"
)

// Kind says what a Node stands for.
type Kind string

// The kinds.
const (
	TableNode        Kind = "table"
	MaterializedNode Kind = "materialized view"
	PlainNode        Kind = "view"
	SinkNode         Kind = "sink"
)

// Node is a table, a view or a sink.
type Node struct {
	Kind Kind   `json:"kind"`
	Name string `json:"name"`
	// State is a materialized view's or a sink's.
	State string `json:"state,omitempty"`
	// KeepsHistory says that a view may have buckets which cannot be built again.
	KeepsHistory bool `json:"keepsHistory,omitempty"`
	// Reads are the positions of the nodes that it reads, which all come before it.
	Reads []int `json:"reads"`
}

// Is reports whether the node stands for a view.
func (n Node) Is(view *catalog.Entry) bool {
	own := nodeOf(view.Name, view)
	return n.Kind == own.Kind && n.Name == own.Name
}

// Lineage shows how tables, views and sinks depend on each other.
type Lineage []Node

// Lineage draws the catalog entries that a caller may see: views of both kinds, and tables that have sinks.
// Whoever may see a view may see all that it reads. If around is not nil, only what bears on that view is drawn.
func (r *Reporter) Lineage(ctx context.Context, visible []*catalog.Entry, around *catalog.Entry) Lineage {
	l := lineageOf(r.Catalog.Snapshot(), visible)
	if around != nil {
		l = l.around(around)
	}
	drawn := slices.DeleteFunc(slices.Clone(visible), func(entry *catalog.Entry) bool {
		return entry.Plain || l.find(MaterializedNode, string(entry.Name)) < 0
	})
	for _, view := range r.Views(ctx, drawn) {
		l.setState(MaterializedNode, string(view.Status.Name), string(view.State))
	}
	for _, s := range r.SinksOf(ctx, visible) {
		l.setState(SinkNode, s.Name, string(s.State))
	}
	return l
}

func (l Lineage) find(kind Kind, name string) int {
	return slices.IndexFunc(l, func(node Node) bool { return node.Kind == kind && node.Name == name })
}

func (l Lineage) setState(kind Kind, name, state string) {
	if i := l.find(kind, name); i >= 0 {
		l[i].State = state
	}
}

func lineageOf(snapshot *catalog.Snapshot, visible []*catalog.Entry) Lineage {
	l := Lineage{}
	var place func(name pinot.TableName) int
	place = func(name pinot.TableName) int {
		view := snapshot.Object(name)
		node := nodeOf(name, view)
		if i := l.find(node.Kind, node.Name); i >= 0 {
			return i
		}
		if view != nil {
			for _, input := range view.Inputs() {
				node.Reads = append(node.Reads, place(input))
			}
		}
		l = append(l, node)
		return len(l) - 1
	}
	for _, entry := range visible {
		if snapshot.View(entry.ID) == nil {
			continue // it has just been dropped
		}
		source := place(entry.Name)
		for _, s := range entry.Sinks {
			l = append(l, Node{Kind: SinkNode, Name: s.Name, Reads: []int{source}})
		}
	}
	return l
}

func nodeOf(name pinot.TableName, view *catalog.Entry) Node {
	switch {
	case view == nil:
		return Node{Kind: TableNode, Name: string(name), Reads: []int{}}
	case view.Plain:
		return Node{Kind: PlainNode, Name: string(view.Name), Reads: []int{}}
	}
	return Node{Kind: MaterializedNode, Name: string(view.Name), KeepsHistory: view.Policy.Retention > 0, Reads: []int{}}
}

// around keeps a view, all that it is built from and all that is built from it.
func (l Lineage) around(view *catalog.Entry) Lineage {
	centre := slices.IndexFunc(l, func(node Node) bool { return node.Is(view) })
	if centre < 0 {
		return Lineage{}
	}
	upstream, downstream := map[int]bool{centre: true}, map[int]bool{centre: true}
	for i := centre; i >= 0; i-- {
		for _, read := range l[i].Reads {
			upstream[read] = upstream[read] || upstream[i]
		}
	}
	var kept Lineage
	moved := map[int]int{}
	for i, node := range l {
		downstream[i] = downstream[i] || slices.ContainsFunc(node.Reads, func(read int) bool { return downstream[read] })
		if !upstream[i] && !downstream[i] {
			continue
		}
		reads := []int{}
		for _, read := range node.Reads {
			if to, ok := moved[read]; ok {
				reads = append(reads, to)
			}
		}
		node.Reads = reads
		moved[i] = len(kept)
		kept = append(kept, node)
	}
	return kept
}
