// Package console is a node's HTTP port: health, readiness, whether it is safe to stop, metrics and the self-test.
package console

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"strings"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"varve/broker/guard"
	"varve/broker/turnstile"
	"varve/metadata"
	"varve/wire"
	"varve/wire/kafka"
)

const (
	// Beyond maxConnections the oldest is closed, so that a health check always gets in. A slow client is dropped after
	// requestTimeout.
	maxConnections = 512
	requestTimeout = 30 * time.Second
	maxHeaderBytes = 64 << 10
	// syncTimeout is how long /safe-to-stop waits for a quorum to confirm that its view is current.
	syncTimeout = 5 * time.Second
)

// Server answers from the moment that a node has bound its ports.
type Server struct {
	http   http.Server
	routes *http.ServeMux
	node   kafka.NodeID
	guard  *guard.Guard
	// asking admits one question to the quorum at a time, since anybody may cause one.
	asking chan struct{}
	// store is nil unless the node serves Kafka clients.
	store atomic.Pointer[metadata.Store]
}

// Serve takes over the listener.
func Serve(listener net.Listener, node kafka.NodeID, guard *guard.Guard, metrics http.Handler, logger *slog.Logger) *Server {
	routes := http.NewServeMux()
	s := &Server{node: node, guard: guard, asking: make(chan struct{}, 1), routes: routes, http: http.Server{
		Handler: routes, ReadTimeout: requestTimeout, WriteTimeout: requestTimeout, MaxHeaderBytes: maxHeaderBytes,
		ErrorLog: slog.NewLogLogger(logger.Handler(), slog.LevelDebug), // strangers can cause errors at any rate
	}}
	s.handle("GET /metrics", kmsg.ACLOperationDescribe, metrics)
	routes.Handle("GET /healthz", check(func(context.Context) []string { return nil }))
	routes.Handle("GET /readyz", check(s.unready))
	routes.HandleFunc("GET /safe-to-stop", s.safeToStop)
	listener = turnstile.Evicting(listener, maxConnections)
	if config := guard.TLS(); config != nil {
		listener = turnstile.Handshaken(wire.NewTLSListener(listener, config), maxConnections, func(from net.Addr, why error) {
			logger.Debug("a TLS handshake failed", "port", "http", "from", from.String(), "cause", why)
			if plaintext, ok := errors.AsType[tls.RecordHeaderError](why); ok && plaintext.Conn != nil {
				_, _ = io.WriteString(plaintext.Conn, "HTTP/1.0 400 Bad Request\r\n\r\nthis port speaks only HTTPS\n")
			}
		})
	}
	go func() { _ = s.http.Serve(listener) }() // it ends only with Close
	return s
}

// Ready says that the node serves Kafka clients.
func (s *Server) Ready(store *metadata.Store) { s.store.Store(store) }

// Stopping says that it is about to stop doing so.
func (s *Server) Stopping() { s.store.Store(nil) }

// Close drops every connection.
func (s *Server) Close() { _ = s.http.Close() }

// check answers 200, or 503 with one objection a line.
type check func(context.Context) (objections []string)

func (c check) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if objections := c(r.Context()); len(objections) > 0 {
		http.Error(w, strings.Join(objections, "\n"), http.StatusServiceUnavailable)
		return
	}
	w.Header().Set("Content-Type", "text/plain; charset=utf-8")
	fmt.Fprintln(w, "ok")
}

const notServing = "the node is starting or stopping"

func (s *Server) unready(context.Context) []string {
	if s.store.Load() == nil {
		return []string{notServing}
	}
	return nil
}

// safeToStop gives anybody the verdict. The reasons name topics, and so need DESCRIBE.
func (s *Server) safeToStop(w http.ResponseWriter, r *http.Request) {
	_, refusal := s.admit(r, kmsg.ACLOperationDescribe)
	if errors.Is(refusal, guard.ErrBadLogin) {
		refuse(w, refusal)
		return
	}
	check(func(ctx context.Context) []string {
		objections := s.unsafeToStop(ctx)
		if len(objections) > 0 && refusal != nil {
			return []string{"it is not safe to stop this node; the reasons need a login with DESCRIBE on the cluster"}
		}
		return objections
	}).ServeHTTP(w, r)
}

func (s *Server) unsafeToStop(ctx context.Context) []string {
	store := s.store.Load()
	if store == nil {
		return []string{notServing}
	}
	ctx, cancel := context.WithTimeout(ctx, syncTimeout)
	defer cancel()
	select {
	case s.asking <- struct{}{}:
		defer func() { <-s.asking }()
	case <-ctx.Done():
		return []string{"the node is busy with other callers who ask this"}
	}
	status, err := store.Quorum(ctx)
	if err == nil {
		err = store.Sync(ctx)
	}
	if err != nil {
		return []string{"no quorum of voters answers"}
	}
	return append(quorumCost(status, s.node), partitionCosts(store.Image(), s.node)...)
}
