package apply

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"decant/internal/ddl"
	"decant/internal/define"
	"decant/internal/pinot"
	"decant/internal/refusal"
	"decant/internal/sql"
)

// viewKey is a view's name in lower case, with no suffix.
type viewKey pinot.TableName

func keyOf(name pinot.TableName) viewKey {
	bare, _ := name.SplitType()
	return viewKey(bare.Fold())
}

// definition is a statement of some type, as it was read.
type definition[S sql.Statement] struct {
	statement S
	script    *sql.Script // the statement with its options
	place     string
	object    string
	// name is that of the view which the statement defines or is about.
	name pinot.TableName
}

func (d definition[S]) step(action Action, detail string) Step {
	// The semicolon keeps a final LIMIT from being taken for the JDBC driver's.
	return Step{Action: action, Object: d.object, Detail: detail, SQL: d.script.String() + ";", Place: d.place}
}

type viewDefinition struct {
	definition[*sql.CreateView]
	reads []pinot.TableName // tables and views
}

// definitions is all that the statements ask for.
type definitions struct {
	views   []*viewDefinition // each after those that it reads
	indexes []definition[*sql.CreateIndex]
	sinks   []definition[*sql.CreateSink]
	pauses  []definition[*sql.PauseView]

	byKey     map[viewKey]*viewDefinition
	databases map[string]bool
	// places has the place of each definition, by its identity.
	places map[identity]string
}

// identity is what only one statement may define.
type identity struct {
	kind string
	name pinot.TableName // in lower case
}

// An index's name is unique in its database, and a sink's in the catalog.
func indexIdentity(view pinot.TableName, name string) identity {
	return identity{"index", pinot.TableName(view.Database() + "." + name).Fold()}
}

func sinkIdentity(name string) identity { return identity{"sink", pinot.TableName(name).Fold()} }

func invalid(format string, args ...any) error { return refusal.Invalid.Errorf(format, args...) }

// read parses statements, whose names belong to a database unless they have their own.
func read(sources []Source, database string) (*definitions, error) {
	if len(sources) == 0 {
		return nil, invalid("there is no statement to apply")
	}
	d := &definitions{byKey: map[viewKey]*viewDefinition{}, databases: map[string]bool{}, places: map[identity]string{}}
	for _, source := range sources {
		script, err := sql.Parse(source.SQL)
		if failure, ok := errors.AsType[*sql.Error](err); ok {
			return nil, invalid("%s:%d: %s", source.File, source.Line+failure.Line-1, failure.Message)
		}
		place := fmt.Sprintf("%s:%d", source.File, source.Line)
		if err := d.add(script, place, database); err != nil {
			return nil, invalid("%s: %v", place, err)
		}
	}
	for _, pause := range d.pauses {
		if d.byKey[keyOf(pause.name)] == nil {
			return nil, invalid("%s: no statement defines %s; define it, or send this one with decant sql", pause.place, pause.object)
		}
	}
	return d, d.sortViews()
}

var errNoDefinition = errors.New("only CREATE statements for views, indexes and sinks can be applied, and PAUSE or RESUME; send any other with decant sql")

func (d *definitions) add(script *sql.Script, place, database string) error {
	ddl.Repeatable(script.Statement)
	var name pinot.TableName
	var err error
	var id identity
	var object string
	switch s := script.Statement.(type) {
	case *sql.CreateView:
		name, err = pinot.ResolveName(s.Name, database)
		id, object = identity{"view", name.Fold()}, viewObject(s.Plain, s.Name)
		view := &viewDefinition{definition: definition[*sql.CreateView]{s, script, place, object, name}}
		err = cmp.Or(err, view.findReads(database))
		d.views = append(d.views, view)
		d.byKey[keyOf(name)] = view
	case *sql.CreateIndex:
		name, err = pinot.ResolveName(s.View, database)
		id, object = indexIdentity(name, s.Name.Text), "index "+s.Name.Text
		d.indexes = append(d.indexes, definition[*sql.CreateIndex]{s, script, place, object, name})
	case *sql.CreateSink:
		name, err = pinot.ResolveName(s.View, database)
		id, object = sinkIdentity(s.Name.Text), "sink "+s.Name.Text
		d.sinks = append(d.sinks, definition[*sql.CreateSink]{s, script, place, object, name})
	case *sql.PauseView:
		name, err = pinot.ResolveName(s.Name, database)
		id, object = identity{"pause", name.Fold()}, viewObject(false, s.Name)
		d.pauses = append(d.pauses, definition[*sql.PauseView]{s, script, place, object, name})
	default:
		return errNoDefinition
	}
	if err != nil {
		return err
	}
	if first := d.places[id]; first != "" {
		return fmt.Errorf("%s has such a statement at %s already; keep one", object, first)
	}
	d.places[id] = place
	d.databases[name.Database()] = true
	return nil
}

func (v *viewDefinition) findReads(database string) error {
	mentions, err := define.Mentions(v.statement)
	if err != nil {
		return err
	}
	for _, mention := range mentions {
		name, err := pinot.ResolveName(mention.Name, cmp.Or(database, v.name.Database()))
		if err != nil {
			return err
		}
		v.reads = append(v.reads, name)
	}
	return nil
}

// sortViews puts each view after those that it reads, and otherwise keeps the order of the statements.
func (d *definitions) sortViews() error {
	var sorted, path []*viewDefinition
	done := map[*viewDefinition]bool{nil: true}
	var visit func(view *viewDefinition) error
	visit = func(view *viewDefinition) error {
		if start := slices.Index(path, view); start >= 0 {
			return cycle(append(path[start:], view))
		}
		if done[view] {
			return nil
		}
		path = append(path, view)
		for _, name := range view.reads {
			if err := visit(d.byKey[keyOf(name)]); err != nil {
				return err
			}
		}
		path = path[:len(path)-1]
		done[view] = true
		sorted = append(sorted, view)
		return nil
	}
	for _, view := range d.views {
		if err := visit(view); err != nil {
			return err
		}
	}
	d.views = sorted
	return nil
}

func cycle(views []*viewDefinition) error {
	var names []string
	for _, view := range views {
		names = append(names, string(view.name))
	}
	return invalid("%s: a view cannot read itself, but %s", views[0].place, strings.Join(names, " reads "))
}
