package catalog

import (
	"fmt"
	"strings"

	"decant/internal/pinot"
)

// ClashWith is the error for a name that stands for both the view and a table that was made later.
func (v *View) ClashWith(table pinot.TableName) error {
	kind := "materialized view"
	if v.Plain {
		kind = "view"
	}
	return fmt.Errorf("the %[1]s %[2]s and the table %[3]s have one name, so it is unclear which is meant; "+
		"delete the table, or copy SHOW CREATE %[4]s %[5]v under another name and then DROP %[4]s %[5]v",
		kind, v.Name, table, strings.ToUpper(kind), v.Name.AsWritten())
}
