// Package tools looks inside any Kafka-compatible cluster, and changes it, through
// a stock client. The command line and the console are built on it. It is not
// offered to other programs.
//
// The JSON forms of its types are what the command line prints, so they only ever
// gain fields. A figure that could not be learned, such as the end offset of a
// partition with no leader, is Unknown.
//
// Passing failures are retried for the client's kgo.RetryTimeout.
package tools

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klamm-io/klamm/protocol/spelling"
	"github.com/klamm-io/klamm/protocol/wait"
)

// Unknown stands for an offset, size or lag that could not be learned.
const Unknown = -1

// ErrNotFound matches the error for a topic, partition or group that does not exist.
var ErrNotFound = errors.New("not found")

type notFoundError string

func (e notFoundError) Error() string      { return string(e) }
func (notFoundError) Is(target error) bool { return target == ErrNotFound }

// notFound offers the nearest of the names that exist, if one is near enough to be what was meant.
func notFound(kind, name string, existing []string) error {
	nearest := spelling.Nearest(name, slices.Values(existing))
	if nearest == "" {
		return notFoundError(fmt.Sprintf("there is no %s %q; klamm %[1]s list shows those that exist", kind, name))
	}
	return notFoundError(fmt.Sprintf("there is no %s %q; did you mean %q?", kind, name, nearest))
}

// refusal is a broker's error in the broker's own words.
type refusal struct {
	code    error
	message string
}

func (r refusal) Error() string { return r.message }
func (r refusal) Unwrap() error { return r.code }

// refused prefers the broker's message, which names the cause, to the code's general description.
func refused(code error, message string) error {
	if code == nil || message == "" {
		return code
	}
	return refusal{code, message}
}

const retryPause = 100 * time.Millisecond

func patience(client *kgo.Client) time.Duration {
	return client.OptValue(kgo.RetryTimeout).(time.Duration)
}

// passing reports whether an error may go away by itself.
func passing(err error) bool {
	_, network := errors.AsType[net.Error](err)
	return network || kerr.IsRetriable(err) || kgo.IsRetryableBrokerErr(err) || errors.Is(err, io.EOF)
}

// retry repeats an attempt while the broker answers that it may succeed later.
// The client itself repeats requests that got no answer.
func retry(ctx context.Context, client *kgo.Client, attempt func() error) error {
	deadline := time.Now().Add(patience(client))
	for {
		err := attempt()
		if !kerr.IsRetriable(err) || time.Now().After(deadline) {
			return err
		}
		if err := wait.Sleep(ctx, retryPause); err != nil {
			return err
		}
	}
}

// addKnown adds two figures, of which either may be Unknown.
func addKnown(a, b int64) int64 {
	if a == Unknown || b == Unknown {
		return Unknown
	}
	return a + b
}

// orEmpty keeps a list from showing as null in JSON.
func orEmpty[T any](list []T) []T {
	if list == nil {
		return []T{}
	}
	return list
}

func text(s *string) string {
	if s == nil {
		return ""
	}
	return *s
}

// Denied reports whether the cluster's ACLs caused an error.
func Denied(err error) bool {
	return errors.Is(err, kerr.TopicAuthorizationFailed) || errors.Is(err, kerr.GroupAuthorizationFailed) ||
		errors.Is(err, kerr.ClusterAuthorizationFailed) || errors.Is(err, kerr.TransactionalIDAuthorizationFailed)
}
