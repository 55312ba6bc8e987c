package console

import (
	"bytes"
	"compress/gzip"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize/english"

	"decant/catalog"
	"decant/internal/advisor"
	"decant/internal/advisor/traffic"
	"decant/internal/pinot"
	"decant/internal/reason"
	"decant/internal/sql"
	"decant/rewrite"
)

// AdviseConfig is the flags of decant advise that say what to read and how to print.
type AdviseConfig struct {
	Files      []string `arg:"" name:"file" help:"Files of queries, or a Pinot broker's logs, which may be gzipped; - is standard input."`
	Database   string   `placeholder:"NAME" help:"The database of the tables that name none."`
	MultiStage bool     `help:"Take the queries for the multi-stage engine's, unless they say otherwise."`
	JSON       bool     `help:"Print JSON in place of SQL."`

	In          io.Reader `kong:"-"`
	Out, Status io.Writer `kong:"-"`
}

// Advise prints the views that would save the most for the queries in files. It only
// reads from the cluster.
func Advise(ctx context.Context, config AdviseConfig, cluster pinot.Config) error {
	if err := config.advise(ctx, cluster); err != nil {
		return errors.New(harmless(err.Error())) // it may quote a file
	}
	return nil
}

func (c AdviseConfig) advise(ctx context.Context, cluster pinot.Config) error {
	log := traffic.New(func() *catalog.Snapshot { return &catalog.Snapshot{} }, time.Now)
	total := 0
	for _, file := range c.Files {
		count, err := c.read(file, log)
		if err != nil {
			return fmt.Errorf("%s: %w", file, err)
		}
		total += count
	}
	shapes := log.Shapes()
	if len(shapes) == 0 {
		return errors.New(`found no query on a table; give SQL, or a broker's log with lines that hold "query="`)
	}
	fmt.Fprintf(c.Status, "Read %s in %s.\n", english.Plural(total, "query", "queries"), plural(len(shapes), "shape"))

	client := pinot.NewClient(cluster)
	defer client.Close()
	if err := client.DiscoverBrokers(ctx); err != nil {
		return fmt.Errorf("cannot reach the cluster; check --controller and --pinot-credentials: %w", err)
	}
	advice, err := advisor.New(client, time.Now).Advise(ctx, shapes, nil)
	if err != nil {
		return err
	}
	return c.print(advice, total)
}

// read adds a file's queries to the log, and says which of them Decant cannot parse.
func (c AdviseConfig) read(file string, log *traffic.Log) (count int, err error) {
	queries, err := c.queriesIn(file)
	if err != nil {
		return 0, err
	}
	var unparsed []error
	for _, logged := range queries {
		query := traffic.Query{SQL: logged.SQL, Took: logged.Took, Miss: &reason.Miss{Code: reason.NoView}}
		query.Request = rewrite.Request{Database: c.Database, Now: time.Now()}
		script, err := sql.Parse(logged.SQL)
		if err == nil {
			query.Request.Options = rewrite.ReadOptions(script.Options, "", c.MultiStage || logged.MultiStage)
		}
		if err == nil && !script.Kind.Own && !query.Request.Options.MultiStage() {
			err = script.NotBasic
		}
		if err != nil {
			unparsed = append(unparsed, fmt.Errorf("%.60s (%w)", strings.Join(strings.Fields(logged.SQL), " "), err))
		} else if script.NotBasic == nil {
			query.Request.Select, _ = script.Statement.(*sql.Select)
		}
		log.Add(query)
	}
	if len(unparsed) > 0 {
		fmt.Fprintln(c.Status, harmless(fmt.Sprintf("%s: Decant cannot read, and would forward, %d of the queries. The first: %v", file, len(unparsed), unparsed[0])))
	}
	return len(queries), nil
}

func (c AdviseConfig) queriesIn(file string) ([]traffic.Logged, error) {
	data, err := c.contents(file)
	if err != nil {
		return nil, err
	}
	text, undecodable := decodeText(data)
	if undecodable != nil {
		text = string(data) // one bad byte need not spoil a whole log
	}
	if queries := traffic.ReadBrokerLog(text); len(queries) > 0 {
		return queries, nil
	} else if undecodable != nil {
		return nil, undecodable
	}
	script, err := split(text)
	var queries []traffic.Logged
	for _, statement := range script.statements {
		for _, query := range sql.Queries(statement.text) {
			queries = append(queries, traffic.Logged{SQL: query})
		}
	}
	return queries, err
}

func (c AdviseConfig) contents(file string) (data []byte, err error) {
	if file == "-" {
		data, err = io.ReadAll(c.In)
	} else {
		data, err = os.ReadFile(file)
	}
	if failure := (*os.PathError)(nil); errors.As(err, &failure) {
		return nil, failure.Err // the caller names the file
	} else if err != nil || !bytes.HasPrefix(data, []byte("\x1f\x8b")) {
		return data, err
	}
	unzipped, err := gzip.NewReader(bytes.NewReader(data))
	if err != nil {
		return nil, err
	}
	return io.ReadAll(unzipped)
}

// print writes a script that decant sql can run.
func (c AdviseConfig) print(advice *advisor.Advice, total int) error {
	var script []string
	var served int64
	for _, p := range advice.Proposals {
		remarks := slices.Concat([]string{p.Estimate(), "It serves:"}, p.Shapes)
		for i, remark := range remarks {
			remarks[i] = "-- " + strings.Join(strings.Fields(remark), " ") + "\n" // a line break would end the comment
		}
		script, served = append(script, strings.Join(remarks, "")+p.Statement+";\n"), served+p.Queries
	}
	text := harmless(strings.Join(script, "\n"))
	if c.JSON {
		document, _ := json.MarshalIndent(advice, "", "  ") // it holds only text and whole numbers
		text = string(document) + "\n"
	}
	if _, err := io.WriteString(c.Out, text); err != nil {
		return err
	}
	for _, skipped := range advice.Skipped {
		fmt.Fprintln(c.Status, harmless(skipped.String()))
	}
	for _, unserved := range advice.Unserved {
		fmt.Fprintln(c.Status, harmless(unserved.String()+" "+unserved.Shape))
	}
	switch {
	case len(advice.Proposals) > 0:
		fmt.Fprintf(c.Status, "%s would serve %d of the %d.\n", plural(len(advice.Proposals), "view"), min(served, int64(total)), total)
	case len(advice.Skipped) > 0:
		return errors.New("nothing is proposed, and tables were skipped; check --controller and --database")
	default:
		fmt.Fprintln(c.Status, "No view would halve the rows that these queries read.")
	}
	return nil
}
