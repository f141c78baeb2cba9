package txn

import (
	"context"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/protocol"
)

// AbortOpen aborts the open transactions that this broker coordinates, as their timeouts
// would. It does not wait for the markers.
func (s *Service) AbortOpen(ctx context.Context) error {
	request := kmsg.NewPtrListTransactionsRequest()
	request.StateFilters = []string{ongoing.String()}
	open := s.List(ctx, request)
	for _, found := range open.TransactionStates {
		_, err := s.decide(ctx, found.TransactionalID, func(t transaction, m moment) (*transaction, error) {
			return t.timeOut(t, m)
		})
		if err != nil {
			return err
		}
	}
	return protocol.ErrorOf(open.ErrorCode, nil)
}
