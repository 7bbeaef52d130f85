package api

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"

	"varve/broker/turnstile"
	"varve/wire"
)

// handshake sets up TLS, if the listener has it.
func (c *conn) handshake() error {
	secure, ok := c.socket.(*tls.Conn)
	if !ok {
		return nil
	}
	ctx, cancel := context.WithTimeout(c.Server.ctx, turnstile.HandshakeTimeout)
	defer cancel()
	err := wire.Handshake(ctx, secure)
	if _, plaintext := errors.AsType[tls.RecordHeaderError](err); plaintext {
		return fmt.Errorf("listener %s speaks TLS, and the client does not", c.listener)
	} else if err == nil {
		return nil
	}
	if !turnstile.Left(err) {
		c.audit.LoginFailed(c.actor(), "TLS", err.Error())
	}
	return fmt.Errorf("TLS handshake: %w", err)
}
