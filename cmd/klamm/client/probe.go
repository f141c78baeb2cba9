package client

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"maps"
	"net"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/broker/auth"
	"github.com/klamm-io/klamm/broker/auth/oauth"
	"github.com/klamm-io/klamm/broker/tools"
)

// probe asks once, without the client's retries, so that a wrong address or login
// is reported at once and by its cause.
func (c *connection) probe(ctx context.Context, client *kgo.Client) error {
	ctx, cancel := context.WithTimeout(ctx, c.timeout)
	defer cancel()
	ask := func(broker *kgo.Broker) error {
		_, err := (&kmsg.MetadataRequest{Topics: []kmsg.MetadataRequestTopic{}}).RequestWith(ctx, broker)
		return err
	}
	if failures := firstSuccess(client.SeedBrokers(), ask); failures != nil {
		reasons := make([]string, len(failures))
		for i, err := range failures {
			reasons[i] = c.diagnose(ctx, c.seeds()[i], err)
		}
		return diagnosed{strings.Join(reasons, ". Also, "), failures}
	}
	if c.seedSuffices {
		return nil
	}
	if _, err := tools.DiscoverBrokers(ctx, client); err != nil {
		return err
	}
	if failures := firstSuccess(client.DiscoveredBrokers(), ask); len(failures) > 0 {
		return fmt.Errorf("the cluster answers, but none of its brokers does at the address that it advertises; check advertised.listeners (%w)", failures[0])
	}
	return nil
}

// diagnosed is errors in the words of diagnose.
type diagnosed struct {
	text   string
	causes []error
}

func (d diagnosed) Error() string   { return d.text }
func (d diagnosed) Unwrap() []error { return d.causes }

// firstSuccess returns nil as soon as one broker answers, or else each one's error.
func firstSuccess(brokers []*kgo.Broker, ask func(*kgo.Broker) error) []error {
	failures, succeeded := make([]error, len(brokers)), make(chan bool, len(brokers))
	for i, broker := range brokers {
		go func() {
			failures[i] = ask(broker)
			succeeded <- failures[i] == nil
		}()
	}
	for range brokers {
		if <-succeeded {
			return nil
		}
	}
	return failures
}

func is[E error](err error) bool {
	_, ok := errors.AsType[E](err)
	return ok
}

// diagnose says why a first request failed, and what to do.
func (c *connection) diagnose(ctx context.Context, address string, err error) string {
	operation, _ := errors.AsType[*net.OpError](err)
	switch {
	case errors.Is(err, oauth.ErrNoToken):
		return err.Error()
	case is[*net.DNSError](err):
		return fmt.Sprintf("the host of %s is not known; check --bootstrap (%v)", address, err)
	case errors.Is(err, context.DeadlineExceeded), operation != nil && operation.Timeout():
		return fmt.Sprintf("%s did not answer in time; check that it is a Kafka listener and that no firewall is in the way, or raise --timeout", address)
	case operation != nil && operation.Op == "dial" && strings.Contains(err.Error(), "refused"):
		return fmt.Sprintf("nothing is listening at %s; start a broker with klamm serve, or name another with -b HOST:PORT", address)
	case operation != nil && operation.Op == "dial":
		return fmt.Sprintf("%s cannot be reached; check --bootstrap (%v)", address, err)
	case is[x509.UnknownAuthorityError](err):
		return fmt.Sprintf("the certificate of %s is not signed by an authority that is trusted; name that authority's certificate with --tls-ca FILE", address)
	case is[*tls.CertificateVerificationError](err):
		return fmt.Sprintf("the certificate of %s cannot be accepted; connect by a name that it lists, or renew it (%v)", address, err)
	case operation != nil && operation.Op == "remote error":
		return fmt.Sprintf("%s refused the TLS connection; if it wants a client certificate, give --tls-cert and --tls-key (%v)", address, err)
	case errors.Is(err, kerr.SaslAuthenticationFailed) && c.secured.mechanism == auth.OAuthBearer:
		return fmt.Sprintf("%s refused the token (%v)", address, err)
	case errors.Is(err, kerr.SaslAuthenticationFailed):
		return fmt.Sprintf("%s refused the login; check the name and password, and name the user's mechanism with --sasl-mechanism", address)
	case errors.Is(err, kerr.IllegalSaslState):
		return fmt.Sprintf("%s does not take logins on this listener; leave out --user", address)
	case errors.Is(err, kerr.UnsupportedSaslMechanism):
		return fmt.Sprintf("%s offers only the SASL mechanisms %s; choose one with --sasl-mechanism, or for OAUTHBEARER give --oauth-url",
			address, strings.Join(c.offeredMechanisms(ctx, address), ", "))
	}
	return c.diagnoseHangup(ctx, address, err)
}

// diagnoseHangup finds out what the listener speaks, since brokers hang up on a mismatch without a word.
func (c *connection) diagnoseHangup(ctx context.Context, address string, cause error) string {
	switch plaintext := !c.secured.usesTLS; {
	case plaintext && speaksTLS(ctx, address):
		return address + " requires TLS; add --tls, or --tls-ca FILE if it has its own authority"
	case !plaintext && speaksKafka(ctx, address):
		return address + " does not use TLS; leave out the --tls flags"
	case !c.secured.usesSASL && len(c.offeredMechanisms(ctx, address)) > 0:
		return address + " requires a login; add --user NAME:PASSWORD"
	case !plaintext && !c.secured.stores.Keys.IsSet():
		return fmt.Sprintf("%s hung up; check that it is a Kafka listener, and if it wants a client certificate, give --tls-cert and --tls-key (%v)", address, cause)
	}
	return fmt.Sprintf("%s does not answer as a Kafka broker does; check the port (%v)", address, cause)
}

func speaksTLS(ctx context.Context, address string) bool {
	if _, _, err := net.SplitHostPort(address); err != nil {
		address = net.JoinHostPort(strings.Trim(address, "[]"), "9092")
	}
	conn, err := new(tls.Dialer).DialContext(ctx, "tcp", address)
	if err == nil {
		conn.Close()
	}
	return err == nil || is[*tls.CertificateVerificationError](err)
}

func speaksKafka(ctx context.Context, address string) bool {
	return askOnce(ctx, kmsg.NewPtrApiVersionsRequest(), kgo.SeedBrokers(address)) != nil
}

// offeredMechanisms asks for one that no broker has, since the refusal lists the others.
func (c *connection) offeredMechanisms(ctx context.Context, address string) []string {
	options := append(slices.Clip(c.options), kgo.SeedBrokers(address))
	if reply := askOnce(ctx, &kmsg.SASLHandshakeRequest{Mechanism: "NONE"}, options...); reply != nil {
		return reply.(*kmsg.SASLHandshakeResponse).SupportedMechanisms
	}
	return nil
}

// askOnce returns nil if there is no reply.
func askOnce(ctx context.Context, request kmsg.Request, options ...kgo.Opt) kmsg.Response {
	client, err := kgo.NewClient(options...)
	if err != nil {
		return nil
	}
	defer client.Close()
	if reply, err := client.SeedBrokers()[0].Request(ctx, request); err == nil {
		return reply
	}
	return nil
}

// unreachableBrokers remembers the brokers whose last dial failed, which explains gaps in the output.
type unreachableBrokers struct {
	mu       sync.Mutex
	problems map[int32]string
}

// OnBrokerConnect implements kgo.HookBrokerConnect.
func (u *unreachableBrokers) OnBrokerConnect(broker kgo.BrokerMetadata, _ time.Duration, _ net.Conn, err error) {
	u.mu.Lock()
	defer u.mu.Unlock()
	delete(u.problems, broker.NodeID)
	if operation, ok := errors.AsType[*net.OpError](err); !ok || operation.Op != "dial" || broker.NodeID < 0 || errors.Is(err, context.Canceled) {
		return
	}
	if u.problems == nil {
		u.problems = map[int32]string{}
	}
	u.problems[broker.NodeID] = fmt.Sprintf("broker %d could not be reached at %s", broker.NodeID, net.JoinHostPort(broker.Host, strconv.Itoa(int(broker.Port))))
}

func (u *unreachableBrokers) list() []string {
	u.mu.Lock()
	defer u.mu.Unlock()
	return slices.Sorted(maps.Values(u.problems))
}
