package define

import (
	"slices"
	"strings"

	"decant/internal/pinot"
	"decant/internal/sql"
)

// AdoptOptions gives a new view the null handling that the statement's options ask for,
// unless its properties say otherwise, so that it serves the queries of the same client.
// Pinot's JDBC driver puts the options of its connection before every statement, so the
// others are no fault, and have no effect.
func AdoptOptions(script *sql.Script) {
	statement := script.Statement
	if explain, ok := statement.(*sql.ExplainCreate); ok {
		statement = explain.Create
	}
	create, ok := statement.(*sql.CreateView)
	if !ok || create.Plain || slices.ContainsFunc(create.Properties, setsNullHandling) {
		return
	}
	for _, option := range slices.Backward(script.Options) {
		if strings.EqualFold(option.Name, pinot.OptionNullHandling) {
			create.Properties = append(create.Properties, sql.Property{Key: nullsProperty, Value: option.Value})
			return
		}
	}
}

func setsNullHandling(property sql.Property) bool {
	name, _ := propertyName(property.Key) // an unknown key is reported with the other properties
	return name == nullsProperty
}
