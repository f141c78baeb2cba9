package console

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"regexp"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klamm-io/klamm/broker/tools"
)

// badRequest marks an error in what the page sent.
type badRequest struct{ error }

func (b badRequest) Unwrap() error { return b.error }

func badRequestf(format string, args ...any) error { return badRequest{fmt.Errorf(format, args...)} }

// unconfirmed marks a change that got no answer.
type unconfirmed struct{ error }

func (u unconfirmed) Unwrap() error { return u.error }

func statusOf(err error) int {
	_, isBad := errors.AsType[badRequest](err)
	refusal, isRefused := errors.AsType[*kerr.Error](err)
	switch {
	case errors.Is(err, tools.ErrNotFound):
		return http.StatusNotFound
	case errors.Is(err, tools.ErrGroupActive), errors.Is(err, tools.ErrPlanOutdated):
		return http.StatusConflict
	case tools.Denied(err):
		return http.StatusForbidden
	case isBad, isRefused && !refusal.Retriable:
		return http.StatusBadRequest
	}
	return http.StatusServiceUnavailable
}

// isSilence reports whether a broker failed to answer, so that it is not known what it did.
func isSilence(err error) bool {
	_, isNetwork := errors.AsType[net.Error](err) // as a context's deadline is too
	_, isBad := errors.AsType[badRequest](err)
	return err != nil && !isBad && (isNetwork || errors.Is(err, io.EOF) || errors.Is(err, context.Canceled) ||
		errors.Is(err, kerr.RequestTimedOut) || kgo.IsRetryableBrokerErr(err))
}

const askTheDoctor = "; the Doctor page shows what is down"

// explain words an error as its cause and a remedy. Where the broker has named the cause,
// its words stand. Otherwise they replace the bare code, and what is around that is kept.
func explain(err error) string {
	if _, isChange := errors.AsType[unconfirmed](err); isChange {
		return "the cluster did not confirm this in time, so it may or may not have been done; look before you try again" + askTheDoctor
	}
	if isSilence(err) {
		if failed, ok := errors.AsType[*net.OpError](err); ok && failed.Addr != nil {
			return fmt.Sprintf("the broker at %s does not answer; check that it runs and can be reached", failed.Addr)
		}
		return "a broker did not answer in time" + askTheDoctor
	}
	if tools.Denied(err) {
		return "the cluster's ACLs do not allow this; ask for the right, or start the console as another user"
	}
	text := regexp.MustCompile(`; klamm \w+ list shows those that exist$`).ReplaceAllString(err.Error(), "")
	if code, ok := errors.AsType[*kerr.Error](err); ok {
		return strings.Replace(text, code.Error(), causeOf(code), 1)
	}
	return text
}

func causeOf(code *kerr.Error) string {
	switch code.Code {
	case kerr.LeaderNotAvailable.Code, kerr.NotLeaderForPartition.Code, kerr.BrokerNotAvailable.Code, kerr.OffsetNotAvailable.Code:
		return "no broker leads it at present" + askTheDoctor
	case kerr.CoordinatorNotAvailable.Code, kerr.NotCoordinator.Code, kerr.CoordinatorLoadInProgress.Code:
		return "a coordinator is down or still loading" + askTheDoctor
	case kerr.NotController.Code:
		return "the cluster has no controller, so nothing can be changed" + askTheDoctor
	case kerr.NotEnoughReplicas.Code, kerr.NotEnoughReplicasAfterAppend.Code:
		return "fewer replicas are in sync than min.insync.replicas asks for" + askTheDoctor
	case kerr.InvalidRecord.Code:
		return "the broker refused the record; a compacted topic takes only records that have a key"
	case kerr.InvalidTimestamp.Code:
		return "the topic refuses this timestamp; compare the clocks, and see its message.timestamp settings"
	case kerr.InvalidTopicException.Code:
		return "the name is not one that clients may use; it may be that of an internal topic"
	case kerr.SecurityDisabled.Code:
		return "the cluster has no authorizer, so it keeps no ACLs; set authorizer.class.name"
	}
	return strings.ToLower(code.Description[:1]) + strings.TrimSuffix(code.Description[1:], ".")
}
