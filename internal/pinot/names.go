package pinot

import (
	"fmt"
	"net/url"
	"strings"

	"decant/internal/sql"
)

// DatabaseHeader names the database of a request's tables.
const DatabaseHeader = "Database"

// DefaultDatabase is the database whose tables have no prefix.
const DefaultDatabase = "default"

// TableType is one of the two halves that a table may have.
type TableType string

// The table types.
const (
	Offline  TableType = "OFFLINE"
	Realtime TableType = "REALTIME"
)

// TableName is a name as Pinot stores it: table, or database.table.
type TableName string

// ResolveName applies the database header to a name in a statement.
func ResolveName(name sql.TableName, header string) (TableName, error) {
	database := name.Database.Text
	table := name.Name.Text
	if prefix, rest, dotted := strings.Cut(table, "."); dotted && database == "" {
		database = prefix
		table = rest
	}
	switch {
	case database == "":
		database = header
	case header != "" && header != database:
		return "", fmt.Errorf("database %s in the statement contradicts the database header %s", database, header)
	}
	if database == "" || database == DefaultDatabase {
		return TableName(table), nil
	}
	return TableName(database + "." + table), nil
}

// Database is the name's prefix; it is empty in the default database.
func (n TableName) Database() string {
	if database, _, dotted := strings.Cut(string(n), "."); dotted {
		return database
	}
	return ""
}

// Bare is the name without its database.
func (n TableName) Bare() string { return string(n[strings.IndexByte(string(n), '.')+1:]) }

// With names one half of the table.
func (n TableName) With(t TableType) TableName { return n + "_" + TableName(t) }

// SplitType removes a suffix that names one half of the table.
func (n TableName) SplitType() (TableName, TableType) {
	for _, t := range []TableType{Offline, Realtime} {
		if name, found := strings.CutSuffix(string(n), "_"+string(t)); found {
			return TableName(name), t
		}
	}
	return n, ""
}

// Fold is the form in which two names that differ only by case are equal.
func (n TableName) Fold() TableName { return TableName(strings.ToLower(string(n))) }

// SQL is the name, quoted.
func (n TableName) SQL() sql.TableName { return n.spelt(sql.Quote) }

// AsWritten is the name as a person would write it, quoted only where it must be.
func (n TableName) AsWritten() sql.TableName { return n.spelt(sql.Name) }

func (n TableName) spelt(ident func(string) sql.Ident) sql.TableName {
	name := sql.TableName{Name: ident(n.Bare())}
	database := n.Database()
	if database != "" {
		name.Database = ident(database)
	}
	return name
}

// Source is the FROM clause that reads the table.
func (n TableName) Source() *sql.Source { return &sql.Source{Table: n.SQL()} }

// route puts the name in a controller path, between prefix and suffix.
func (n TableName) route(prefix, suffix string, query url.Values) route {
	return route{path: prefix + url.PathEscape(string(n)) + suffix, query: query, database: n.Database()}
}

func ofType(t TableType) url.Values { return url.Values{"type": {string(t)}} }
