package define

import (
	"slices"

	"decant/catalog"
	"decant/internal/pinot"
	"decant/internal/rel/postgres"
	"decant/internal/sql"
)

// Translate gives a statement whose query has Pinot's spellings in the place of PostgreSQL's, and what its
// author should be told. A query that needs no translation keeps its text. The inputs are those of Mentions.
func Translate(s *sql.CreateView, inputs []Input, views *catalog.Snapshot) (_ *sql.CreateView, warnings []string, err error) {
	mentions, err := Mentions(s)
	if err != nil {
		return nil, nil, err
	}
	translation, err := postgres.Translate(s.Query, func(name sql.TableName) []pinot.Field {
		input := inputs[slices.IndexFunc(mentions, func(mention Mention) bool { return mention.Name == name })]
		if input.Table != nil {
			return input.Table.Schema.Fields()
		}
		return views.Fields(input.Name)
	})
	if err != nil {
		return nil, nil, invalid("%v", err)
	}
	text := translation.Query.String()
	if !s.Postgres && text == s.Query.String() {
		return s, translation.Warnings, nil
	}
	definition, err := sql.ParseDefinition(text)
	if err != nil {
		return nil, nil, invalid("the query has no translation for Pinot: %v, in %s", err, text)
	}
	translated := *s
	translated.Query, translated.QueryText, translated.NotBasic, translated.Postgres = definition.Query, text, definition.NotBasic != nil, false
	return &translated, translation.Warnings, nil
}
