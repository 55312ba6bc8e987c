package localpinot

import (
	"crypto/rand"
	"encoding/base64"
	"fmt"
	"slices"
	"strings"
)

// User is a principal of Pinot's basic authentication.
type User struct {
	Name, Password string
	// Tables are those that the user may touch. Empty means all.
	Tables []string
	// ExcludeTables are those that the user may not touch. Old releases ignore it.
	ExcludeTables []string
	// Permissions on the controller are among CREATE, READ, UPDATE and DELETE. Empty means all.
	Permissions []string
	// RowFilters gives, for some of Tables, a predicate that the broker adds
	// to the user's queries. Releases without row-level security ignore it.
	RowFilters map[string]string
}

// validateUsers refuses what Pinot would silently misread.
func validateUsers(users []User) error {
	for _, u := range users {
		if u.Name == "" || u.Password == "" || strings.ContainsAny(u.Name+u.Password, ",:") {
			return fmt.Errorf("user %q needs a name and a password, with no comma or colon in either", u.Name)
		}
		for table, filter := range u.RowFilters {
			if !slices.Contains(u.Tables, table) {
				return fmt.Errorf("user %s has a row filter on %s: list that table in Tables too", u.Name, table)
			}
			if strings.Contains(filter, ",") {
				return fmt.Errorf("user %s: Pinot would split the row filter %q at its commas; write it with OR", u.Name, filter)
			}
		}
	}
	return nil
}

type roleSettings struct {
	controller, broker, server settings
}

func authSettings(users []User) roleSettings {
	if len(users) == 0 {
		return roleSettings{}
	}
	// The roles fetch segments from the controller as a user of their own.
	// Without one, an upload seems to succeed and its segment never loads.
	self := User{Name: "pinotinternal", Password: rand.Text()}
	token := "Basic " + base64.StdEncoding.EncodeToString([]byte(self.Name+":"+self.Password))
	users = append([]User{self}, users...)
	filtered := slices.ContainsFunc(users, func(u User) bool { return len(u.RowFilters) > 0 })
	return roleSettings{
		controller: merge(principals("controller.admin.access.control.principals", users), settings{
			"controller.admin.access.control.factory.class": "org.apache.pinot.controller.api.access.BasicAuthAccessControlFactory",
			"pinot.controller.segment.fetcher.auth.token":   token,
		}),
		broker: merge(principals("pinot.broker.access.control.principals", users), settings{
			"pinot.broker.access.control.class":         "org.apache.pinot.broker.broker.BasicAuthAccessControlFactory",
			"pinot.broker.enable.row.column.level.auth": fmt.Sprint(filtered),
		}),
		server: settings{
			"pinot.server.segment.fetcher.auth.token":  token,
			"pinot.server.segment.uploader.auth.token": token,
			"pinot.server.instance.auth.token":         token,
		},
	}
}

func principals(prefix string, users []User) settings {
	s := settings{}
	var names []string
	for _, u := range users {
		names = append(names, u.Name)
		user := prefix + "." + u.Name
		s[user+".password"] = u.Password
		if len(u.Tables) > 0 {
			s[user+".tables"] = strings.Join(u.Tables, ",")
		}
		if len(u.ExcludeTables) > 0 {
			s[user+".excludeTables"] = strings.Join(u.ExcludeTables, ",")
		}
		if len(u.Permissions) > 0 {
			s[user+".permissions"] = strings.Join(u.Permissions, ",")
		}
		for table, filter := range u.RowFilters {
			s[user+"."+table+".rls"] = filter
		}
	}
	s[prefix] = strings.Join(names, ",")
	return s
}
