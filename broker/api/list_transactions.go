package api

// ListTransactions 0-2, as in Kafka: the transactional ids that this node coordinates.

import (
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"varve/broker/pattern"
	"varve/wire/kafka"
)

func (s *Server) listTransactions(c *call, req *kmsg.ListTransactionsRequest) kmsg.Response {
	resp := kmsg.NewPtrListTransactionsResponse()
	matchesID, err := wholeMatcher(req.TransactionalIDPattern)
	if err != nil {
		resp.ErrorCode = kerr.InvalidRegularExpression.Code
		return resp
	}
	states := map[kmsg.TransactionState]bool{}
	for _, name := range req.StateFilters {
		if state, err := kmsg.ParseTransactionState(name); err == nil && state.String() == name {
			states[state] = true
		} else {
			resp.UnknownStateFilters = append(resp.UnknownStateFilters, name)
		}
	}
	slices.Sort(req.ProducerIDFilters)
	listed, err := s.transactions.List()
	resp.ErrorCode = kafka.Code(err)
	now := time.Now().UnixMilli()
	for _, d := range listed {
		_, producerAsked := slices.BinarySearch(req.ProducerIDFilters, d.Producer.ID)
		switch {
		case len(req.StateFilters) > 0 && !states[d.State], len(req.ProducerIDFilters) > 0 && !producerAsked:
		case req.DurationFilterMillis >= 0 && now-d.StartedAt <= req.DurationFilterMillis, !c.may(toDescribeTxnID, d.ID), !matchesID(d.ID):
		default:
			resp.TransactionStates = append(resp.TransactionStates,
				kmsg.ListTransactionsResponseTransactionState{TransactionalID: d.ID, ProducerID: d.Producer.ID, TransactionState: d.State.String()})
		}
	}
	return resp
}

// wholeMatcher returns a test for whether all of a text matches a pattern. Without a pattern every text does.
func wholeMatcher(expression *string) (func(string) bool, error) {
	if orEmpty(expression) == "" {
		return func(string) bool { return true }, nil
	}
	return pattern.Compile(*expression)
}
