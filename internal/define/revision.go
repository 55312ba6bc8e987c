package define

import (
	"fmt"
	"maps"
	"slices"

	"decant/catalog"
	"decant/internal/sql"
)

// This file carries what an operator has switched from a view to its next definition.

// KeepSwitches gives a newly compiled view the pause of the one that it replaces, and the
// properties that ALTER set there, unless its own statement names them.
func KeepSwitches(view, old *catalog.View) error {
	view.Policy.Paused = old.Policy.Paused
	declared := declaredProperties(old)
	for _, name := range slices.Sorted(maps.Keys(old.Properties)) {
		value := old.Properties[name]
		_, named := view.Properties[name]
		if named || !properties[name].alterable || declared[name] == value {
			continue
		}
		if err := AlterProperties(view, []sql.Property{{Key: name, Value: value}}); err != nil {
			return invalid("ALTER set %[1]s to '%[2]s', which the new definition cannot keep; add '%[1]s' = '0' to its PROPERTIES", name, value)
		}
	}
	view.Horizon = view.HorizonAt(view.Created.Time())
	return nil
}

// declaredProperties gives those that a view's last CREATE statement had. If that cannot be
// read it gives none, so that all are kept.
func declaredProperties(view *catalog.View) map[string]string {
	script, err := sql.Parse(view.Storage.Config.Metadata.Custom[catalog.DDLSetting])
	if err != nil {
		return nil
	}
	declared := map[string]string{}
	if create, ok := script.Statement.(*sql.CreateView); ok {
		for _, property := range create.Properties {
			declared[property.Key] = property.Value
		}
	}
	return declared
}

// Amend gives a view the schedule and the properties of a definition that stores the same.
func Amend(view, next *catalog.View) {
	paused := view.Policy.Paused
	view.Refresh = next.Refresh
	view.Properties = next.Properties
	view.Policy = next.Policy
	view.Policy.Paused = paused
	view.Horizon = next.Horizon
	view.Storage.Config.Metadata.Custom = next.Storage.Config.Metadata.Custom
}

// Amendments describes how the schedule and the properties of a view differ from those of an older one.
func Amendments(view, old *catalog.View) []string {
	var changes []string
	note := func(what, was, is string) {
		if was != is {
			changes = append(changes, fmt.Sprintf("%s: %s -> %s", what, orNone(was), orNone(is)))
		}
	}
	note("schedule", old.Refresh.String(), view.Refresh.String())
	declared, wasDeclared := declaredProperties(view), declaredProperties(old)
	for _, name := range Properties() {
		value := view.Properties[name]
		note(name, old.Properties[name], value)
		// This must be recorded, so that the property goes when the definition no longer names it.
		if properties[name].alterable && value != "" && value == old.Properties[name] && value == declared[name] && value != wasDeclared[name] {
			changes = append(changes, name+": set by the definition from now on")
		}
	}
	return changes
}

// Switches describes what a view has from ALTER, and not from its definition.
func Switches(view *catalog.View) []string {
	var switches []string
	for _, name := range slices.Sorted(maps.Keys(Altered(view))) {
		switches = append(switches, name+" = "+view.Properties[name])
	}
	return switches
}

// Altered gives the properties that a view has from ALTER, each with the value that its
// definition gave, or an empty one. It is nil if there are none.
func Altered(view *catalog.View) map[string]string {
	altered := map[string]string{}
	declared := declaredProperties(view)
	for name, value := range view.Properties {
		if properties[name].alterable && value != declared[name] {
			altered[name] = declared[name]
		}
	}
	if len(altered) == 0 {
		return nil
	}
	return altered
}

// MarkAltered records that some of a view's properties, as Altered gave them, are from ALTER
// and not from its definition. Their values stay as they are.
func MarkAltered(view *catalog.View, altered map[string]string) {
	defined := *view
	defined.Properties = map[string]string{}
	maps.Copy(defined.Properties, declaredProperties(view))
	for name, value := range altered {
		defined.Properties[name] = value
		if value == "" {
			delete(defined.Properties, name)
		}
	}
	custom := map[string]string{}
	maps.Copy(custom, view.Storage.Config.Metadata.Custom)
	custom[catalog.DDLSetting] = Statement(&defined)
	view.Storage.Config.Metadata.Custom = custom
}

func orNone(text string) string {
	if text == "" {
		return "none"
	}
	return text
}
