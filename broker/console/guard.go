package console

import (
	"errors"
	"net/http"

	"github.com/twmb/franz-go/pkg/kmsg"

	"varve/broker/guard"
)

// handle adds a route for those who may do the operation on the cluster. Every route but the health checks comes by it.
// Unless it only reads, it is audited, and refused to another site's page, to which a browser would lend its login.
func (s *Server) handle(pattern string, operation kmsg.ACLOperation, handler http.Handler) {
	s.routes.Handle(pattern, http.NewCrossOriginProtection().Handler(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		caller, err := s.admit(r, operation)
		if err != nil {
			refuse(w, err)
			return
		}
		if r.Method != http.MethodGet && r.Method != http.MethodHead {
			caller.Acted(r.Pattern)
		}
		w.Header().Set("Cache-Control", "no-store")
		handler.ServeHTTP(w, r)
	})))
}

func (s *Server) admit(r *http.Request, operation kmsg.ACLOperation) (*guard.Caller, error) {
	claim := guard.Claim{Port: "http", Address: r.RemoteAddr, Authorization: r.Header.Get("Authorization")}
	if r.TLS != nil {
		claim.Chain = r.TLS.PeerCertificates
	}
	caller, err := s.guard.Identify(r.Context(), claim)
	if err != nil {
		return nil, err
	}
	return caller, caller.Authorize(r.Pattern, operation)
}

func refuse(w http.ResponseWriter, err error) {
	status := http.StatusUnauthorized
	switch {
	case errors.Is(err, guard.ErrDenied):
		status = http.StatusForbidden
	case errors.Is(err, guard.ErrUndecided):
		status = http.StatusServiceUnavailable
	default:
		w.Header().Set("WWW-Authenticate", `Basic realm="varve", charset="UTF-8"`)
	}
	http.Error(w, err.Error(), status)
}
