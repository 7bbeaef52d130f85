package api

// ListTransactions 0-2, as in Kafka: the transactional ids that this node coordinates.

import (
	"regexp"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"varve/wire/kafka"
)

func (s *Server) listTransactions(c *call, req *kmsg.ListTransactionsRequest) kmsg.Response {
	resp := kmsg.NewPtrListTransactionsResponse()
	matchesID, err := wholeMatcher(req.TransactionalIDPattern)
	if err != nil {
		resp.ErrorCode = kafka.Code(err)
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
func wholeMatcher(pattern *string) (func(string) bool, error) {
	if pattern == nil || *pattern == "" {
		return func(string) bool { return true }, nil
	}
	if len(*pattern) > maxPatternBytes {
		return nil, kerr.InvalidRegularExpression
	}
	compiled, err := regexp.Compile(*pattern)
	if err != nil {
		return nil, kerr.InvalidRegularExpression
	}
	compiled.Longest()
	return func(text string) bool { return slices.Equal(compiled.FindStringIndex(text), []int{0, len(text)}) }, nil
}
