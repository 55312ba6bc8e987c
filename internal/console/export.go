package console

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"decant/internal/console/progress"
)

// Export prints every definition as a script that Run loads again. It fails if the
// caller may not see them all, after printing the rest.
func Export(ctx context.Context, connection Connection, out io.Writer) error {
	client, err := connection.connect("")
	if err != nil {
		return err
	}
	var definitions struct {
		Statements []string
		Withheld   int
	}
	if err := client.Get(ctx, "/definitions", &definitions); err != nil {
		return errors.New(harmless(err.Error()))
	}
	script := strings.Join(append(definitions.Statements, ""), "\n\n")
	script = strings.TrimSuffix(script, "\n")
	if progress.IsTerminal(out) {
		script = harmless(script)
	}
	if _, err := io.WriteString(out, script); err != nil || definitions.Withheld == 0 {
		return err
	}
	return fmt.Errorf("the export leaves out views whose tables you may not read (%d); give other --credentials", definitions.Withheld)
}
