package api

import (
	"context"
	"errors"
	"net"

	"golang.org/x/time/rate"

	"varve/broker/pause"
)

// admitClient starts to serve a new connection, or closes it. It returns when the next one may be accepted.
func (s *Server) admitClient(socket net.Conn, listener string) {
	image := s.metadata.Image()
	limits, c := s.settings.At(image), s.newConn(socket, listener)
	wait, ok := s.quotas.Connect(image, c.host)
	err := errors.New("the address opens connections faster than its connection_creation_rate")
	if ok {
		c.seat, err = s.seats.Take(c.host, limits.MaxConnections, limits.Tenants.ConnectionsFor(c.host), c.evict)
	}
	if err != nil {
		c.cancel(nil)
		s.refused(socket, err)
		c.hangUp()
		return
	}
	s.running.Go(func() {
		defer c.seat.Leave()
		if wait > 0 {
			pause.For(c.call.ctx, wait)
		}
		c.run()
	})
	if perSecond := limits.Tenants.ConnectionRate; s.accepting.Burst() != perSecond {
		s.accepting.SetLimit(rate.Limit(perSecond))
		s.accepting.SetBurst(perSecond)
	}
	_ = s.accepting.Wait(s.ctx) // fails only when the server stops, and then so does the listener
}

// settle makes the connection safe from newcomers, once it has logged in or, where nobody does, sent a request.
func (c *conn) settle() error {
	if c.settled {
		return nil
	}
	c.settled = true
	return c.seat.LogIn(c.principal.Name(), c.settings.At(c.metadata.Image()).Tenants.ConnectionsPerUser)
}

var errEvicted = errors.New("others needed the place of a connection that had not logged in, or the memory of one that was slow")

// evict ends the connection from any goroutine.
func (c *conn) evict() {
	c.cancel(errEvicted)
	go c.hangUp() // which waits for a system call in progress
}

// cause returns why the connection ended, given what its goroutine met.
func (c *conn) cause(err error) error {
	if errors.Is(context.Cause(c.call.ctx), errEvicted) {
		return errEvicted
	}
	return err
}

// rest lets go of the writer's buffers, if they are this goroutine's.
func (c *conn) rest() {
	if c.unanswered.Load() == 0 {
		c.writer.Rest()
	}
}
