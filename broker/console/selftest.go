package console

import (
	"context"
	"encoding/json"
	"net/http"

	"varve/broker/selftest"
)

// SelfTestRoute takes a POST, and answers with a JSON list of [selftest.Check].
const SelfTestRoute = "/api/v1/self-test"

// OfferSelfTest adds the route. It runs one test at a time, and refuses a request that another site's page makes.
func (s *Server) OfferSelfTest(run func(context.Context) []selftest.Check) {
	busy := make(chan struct{}, 1)
	s.routes.Handle("POST "+SelfTestRoute, http.NewCrossOriginProtection().Handler(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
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
	})))
}
