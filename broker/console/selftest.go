package console

import (
	"context"
	"encoding/json"
	"net/http"

	"github.com/twmb/franz-go/pkg/kmsg"

	"varve/broker/selftest"
)

// SelfTestRoute takes a POST, and answers with a JSON list of [selftest.Check].
const SelfTestRoute = "/api/v1/self-test"

// OfferSelfTest adds the route. It runs one test at a time.
func (s *Server) OfferSelfTest(run func(context.Context) []selftest.Check) {
	busy := make(chan struct{}, 1)
	s.handle("POST "+SelfTestRoute, kmsg.ACLOperationAlter, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		select {
		case busy <- struct{}{}:
			defer func() { <-busy }()
		default:
			http.Error(w, "a self-test is already running on this node", http.StatusTooManyRequests)
			return
		}
		// A caller that hangs up must not keep the test from deleting what it wrote.
		checks := run(context.WithoutCancel(r.Context()))
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(checks) // The caller has gone.
	}))
}
