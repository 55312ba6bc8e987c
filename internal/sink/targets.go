package sink

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/sasl"
	"github.com/twmb/franz-go/pkg/sasl/plain"
	"github.com/twmb/franz-go/pkg/sasl/scram"

	"decant/catalog"
	"decant/internal/pinot"
)

// Targets is where the operator lets sinks write. The zero value allows nothing.
type Targets struct {
	brokers, folders []string
	tls              *tls.Config
	sasl             sasl.Mechanism
}

// AllowBroker allows a host and a port.
func (t *Targets) AllowBroker(address string) error {
	broker, err := parseBroker(address)
	t.brokers = append(t.brokers, broker)
	return err
}

// AllowFolder allows a folder, which must exist, and everything below it.
func (t *Targets) AllowFolder(path string) error {
	root, err := os.OpenRoot(path)
	if err != nil {
		return err
	}
	_ = root.Close()
	path, err = filepath.Abs(path)
	t.folders = append(t.folders, path)
	return err
}

// UseTLS has brokers reached through TLS.
func (t *Targets) UseTLS(config *tls.Config) { t.tls = config }

// UseSASL has sinks sign in to brokers, given mechanism:user:password. It never puts
// the secret into an error.
func (t *Targets) UseSASL(credentials string) error {
	mechanism, rest, _ := strings.Cut(strings.TrimSpace(credentials), ":")
	user, password, ok := strings.Cut(rest, ":")
	t.sasl = map[string]sasl.Mechanism{
		"PLAIN":         plain.Auth{User: user, Pass: password}.AsMechanism(),
		"SCRAM-SHA-256": scram.Auth{User: user, Pass: password}.AsSha256Mechanism(),
		"SCRAM-SHA-512": scram.Auth{User: user, Pass: password}.AsSha512Mechanism(),
	}[strings.ToUpper(mechanism)]
	if !ok || t.sasl == nil {
		return errors.New("write mechanism:user:password, with the mechanism PLAIN, SCRAM-SHA-256 or SCRAM-SHA-512")
	}
	return nil
}

// parseBroker gives the form in which brokers are compared.
func parseBroker(address string) (string, error) {
	host, port, err := net.SplitHostPort(strings.TrimSpace(address))
	number, portErr := strconv.ParseUint(port, 10, 16)
	if err != nil || portErr != nil || host == "" || strings.ContainsAny(host, "/@ ,") {
		return "", fmt.Errorf("%q is not a broker; write a host and a port, such as kafka:9092", address)
	}
	return net.JoinHostPort(strings.ToLower(host), strconv.FormatUint(number, 10)), nil
}

var errNotAllowed = errors.New("not allowed")

func (t *Targets) checkBroker(address string) error {
	broker, err := parseBroker(address)
	if err == nil && !slices.Contains(t.brokers, broker) {
		return fmt.Errorf("broker %s is %w; the operator can allow it with --sink-broker", broker, errNotAllowed)
	}
	return err
}

// dial makes every connection to Kafka, since a broker can send its client anywhere.
func (t *Targets) dial(ctx context.Context, network, address string) (net.Conn, error) {
	if err := t.checkBroker(address); err != nil {
		return nil, err
	}
	dialer := &net.Dialer{Timeout: 10 * time.Second}
	if t.tls != nil {
		return (&tls.Dialer{NetDialer: dialer, Config: t.tls}).DialContext(ctx, network, address)
	}
	return dialer.DialContext(ctx, network, address)
}

// locate splits a clean path into an allowed folder and the rest.
func (t *Targets) locate(path string) (allowed, below string, err error) {
	for _, allowed := range t.folders {
		below, err := filepath.Rel(allowed, path)
		if err == nil && filepath.IsLocal(below) {
			return allowed, below, nil
		}
	}
	return "", "", fmt.Errorf("folder %s is %w; the operator can allow it, or one above it, with --sink-folder", path, errNotAllowed)
}

// checkFolder is for an early, clear error. What keeps a sink inside is its os.Root.
func (t *Targets) checkFolder(path string) error {
	if !filepath.IsAbs(path) {
		return fmt.Errorf("PATH %q must be the absolute path of a folder on Decant's machine", path)
	}
	allowed, below, err := t.locate(path)
	if err != nil {
		return err
	}
	root, err := os.OpenRoot(allowed)
	if err != nil {
		return err
	}
	defer root.Close()
	info, err := root.Stat(below)
	switch {
	case errors.Is(err, fs.ErrNotExist):
	case err != nil:
		return fmt.Errorf("cannot use %s, which must be a folder that no link leads out of %s: %w", path, allowed, err)
	case !info.IsDir():
		return fmt.Errorf("%s is not a folder", path)
	}
	return nil
}

var topicName = regexp.MustCompile(`^[\w.-]{1,249}$`)

// check says why a sink may not run on this instance, or gives nil.
func (t *Targets) check(sink catalog.Sink) error {
	if sink.Path != "" {
		return t.checkFolder(sink.Path)
	}
	if !topicName.MatchString(sink.Topic) || strings.Trim(sink.Topic, ".") == "" || strings.HasPrefix(sink.Topic, "__") {
		return fmt.Errorf("%q cannot name a topic; use up to 249 letters, digits, dots, _ and -, with no __ at the start", sink.Topic)
	}
	for _, broker := range sink.Brokers {
		if err := t.checkBroker(broker); err != nil {
			return err
		}
	}
	return nil
}

func (t *Targets) open(sink catalog.Sink, view pinot.TableName, now func() time.Time) (target, error) {
	if sink.Path == "" {
		return t.openTopic(sink.Brokers, sink.Topic, view, now)
	}
	allowed, below, err := t.locate(sink.Path)
	return &folder{allowed: allowed, below: below, view: view}, err
}
