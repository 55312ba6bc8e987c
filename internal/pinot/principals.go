package pinot

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
)

// WideUsersKeptFrom lists the users who may read any new table, but not all of this one.
// It knows only Pinot's two kinds of basic authentication, and gives nothing where Pinot
// does not show the client its users.
func (c *Client) WideUsersKeptFrom(ctx context.Context, table TableName) ([]string, error) {
	settings, err := c.brokerSettings(ctx, table)
	var users []principal
	plugin := settings.text("pinot.broker.access.control.class")
	switch {
	case strings.HasSuffix(plugin, ".BasicAuthAccessControlFactory"):
		users = settings.principals(table)
	case strings.HasSuffix(plugin, ".ZkBasicAuthAccessControlFactory"):
		users, err = c.storedPrincipals(ctx)
	}
	if Denied(err) || HasStatus(err, http.StatusNotFound) {
		return nil, nil
	}
	var names []string
	for _, user := range users {
		if len(user.Tables) == 0 && (user.rowFiltered || user.excludes(table)) {
			names = append(names, user.Username)
		}
	}
	slices.Sort(names)
	return names, err
}

// principal is a user of the brokers.
type principal struct {
	Username      string
	Component     string
	Tables        []string // empty means all
	ExcludeTables []string
	rowFiltered   bool // on the table in question
}

func (p principal) excludes(table TableName) bool {
	return slices.ContainsFunc(p.ExcludeTables, func(name string) bool {
		excluded, _ := TableName(name).SplitType()
		return excluded.Fold() == table.Fold()
	})
}

// storedPrincipals lists the users that are kept in ZooKeeper.
func (c *Client) storedPrincipals(ctx context.Context) ([]principal, error) {
	var listing struct{ Users map[string]principal }
	err := c.get(ctx, route{path: "/users"}, &listing)
	var users []principal
	for _, user := range listing.Users {
		if user.Component == "BROKER" {
			users = append(users, user)
		}
	}
	return users, err
}

// shownSettings is a broker's configuration, as its route /appconfigs shows it.
type shownSettings map[string]json.RawMessage

func (c *Client) brokerSettings(ctx context.Context, table TableName) (shownSettings, error) {
	request, err := c.newRequest(ctx, http.MethodGet, route{path: "/appconfigs"}, "", nil)
	if err != nil {
		return nil, err
	}
	response, err := c.ToBroker(request, table)
	if err != nil {
		return nil, err
	}
	defer func() { _ = response.Body.Close() }()
	var shown struct{ PinotConfig shownSettings }
	if err := readReply(response, &shown); err != nil {
		return nil, fmt.Errorf("GET /appconfigs on the broker: %w", err)
	}
	return shown.PinotConfig, nil
}

// relaxedKey and lower case give the form in which Pinot keeps a setting's name.
var relaxedKey = strings.NewReplacer("-", "", "_", "")

func (s shownSettings) text(key string) string {
	var value string
	_ = json.Unmarshal(s[relaxedKey.Replace(strings.ToLower(key))], &value) // a missing one is empty
	return value
}

// list reads names between commas. A lone * stands for an empty list.
func (s shownSettings) list(key string) []string {
	if s.text(key) == "*" {
		return nil
	}
	return strings.FieldsFunc(s.text(key), func(r rune) bool { return r == ',' || r == ' ' })
}

func (s shownSettings) principals(table TableName) []principal {
	const prefix = "pinot.broker.access.control.principals"
	var users []principal
	for _, name := range s.list(prefix) {
		user := prefix + "." + name + "."
		users = append(users, principal{
			Username:      name,
			Tables:        s.list(user + "tables"),
			ExcludeTables: s.list(user + "excludeTables"),
			rowFiltered:   s.text(user+string(table)+".rls") != "",
		})
	}
	return users
}
