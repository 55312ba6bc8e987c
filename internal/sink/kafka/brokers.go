package kafka

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/sasl"
	"github.com/twmb/franz-go/pkg/sasl/plain"
	"github.com/twmb/franz-go/pkg/sasl/scram"

	"decant/internal/sink/allow"
)

// Brokers are those that the operator lets sinks reach, and how. The zero value allows none.
type Brokers struct {
	allowed []string
	tls     *tls.Config
	sasl    sasl.Mechanism
}

// Allow allows a host and a port.
func (b *Brokers) Allow(address string) error {
	broker, err := ParseBroker(address)
	b.allowed = append(b.allowed, broker)
	return err
}

// UseTLS has brokers reached through TLS.
func (b *Brokers) UseTLS(config *tls.Config) { b.tls = config }

// UseSASL has sinks sign in to brokers, given mechanism:user:password. It never puts
// the secret into an error.
func (b *Brokers) UseSASL(credentials string) error {
	mechanism, rest, _ := strings.Cut(strings.TrimSpace(credentials), ":")
	user, password, ok := strings.Cut(rest, ":")
	b.sasl = map[string]sasl.Mechanism{
		"PLAIN":         plain.Auth{User: user, Pass: password}.AsMechanism(),
		"SCRAM-SHA-256": scram.Auth{User: user, Pass: password}.AsSha256Mechanism(),
		"SCRAM-SHA-512": scram.Auth{User: user, Pass: password}.AsSha512Mechanism(),
	}[strings.ToUpper(mechanism)]
	if !ok || b.sasl == nil {
		return errors.New("write mechanism:user:password, with the mechanism PLAIN, SCRAM-SHA-256 or SCRAM-SHA-512")
	}
	return nil
}

// ParseBroker gives the form in which brokers are compared.
func ParseBroker(address string) (string, error) {
	host, port, err := net.SplitHostPort(strings.TrimSpace(address))
	number, portErr := strconv.ParseUint(port, 10, 16)
	if err != nil || portErr != nil || host == "" || strings.ContainsAny(host, "/@ ,") {
		return "", fmt.Errorf("%q is not a broker; write a host and a port, such as kafka:9092", address)
	}
	return net.JoinHostPort(strings.ToLower(host), strconv.FormatUint(number, 10)), nil
}

func (b *Brokers) checkBroker(address string) error {
	broker, err := ParseBroker(address)
	if err == nil && !slices.Contains(b.allowed, broker) {
		return fmt.Errorf("broker %s is %w; the operator can allow it with --sink-broker", broker, allow.ErrDenied)
	}
	return err
}

// dial makes every connection to Kafka, since a broker can send its client anywhere.
func (b *Brokers) dial(ctx context.Context, network, address string) (net.Conn, error) {
	if err := b.checkBroker(address); err != nil {
		return nil, err
	}
	dialer := &net.Dialer{Timeout: 10 * time.Second}
	if b.tls != nil {
		return (&tls.Dialer{NetDialer: dialer, Config: b.tls}).DialContext(ctx, network, address)
	}
	return dialer.DialContext(ctx, network, address)
}

var topicName = regexp.MustCompile(`^[\w.-]{1,249}$`)

// Check says why a topic on some brokers may not be written, or gives nil.
func (b *Brokers) Check(addresses []string, topic string) error {
	if !topicName.MatchString(topic) || strings.Trim(topic, ".") == "" || strings.HasPrefix(topic, "__") {
		return fmt.Errorf("%q cannot name a topic; use up to 249 letters, digits, dots, _ and -, with no __ at the start", topic)
	}
	for _, address := range addresses {
		if err := b.checkBroker(address); err != nil {
			return err
		}
	}
	return nil
}
