package s3

import (
	"context"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/ratelimit"
	"github.com/aws/aws-sdk-go-v2/aws/retry"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
)

// newHTTPClient builds on the SDK's client, which carries the proxy and the CA bundle that the user configured.
func newHTTPClient(configured aws.HTTPClient, stall time.Duration) aws.HTTPClient {
	base, ok := configured.(*awshttp.BuildableClient)
	if !ok {
		base = awshttp.NewBuildableClient()
	}
	dialer := net.Dialer{Timeout: dialTimeout}
	return base.WithTransportOptions(func(t *http.Transport) {
		t.MaxIdleConns, t.MaxIdleConnsPerHost = maxIdleConns, maxIdleConns
		// An idle connection must be retired before its pending read counts as a stall.
		t.IdleConnTimeout = stall * 9 / 10
		// A store's rate is per connection, and HTTP/2 would put every download on one.
		t.Protocols = new(http.Protocols)
		t.Protocols.SetHTTP1(true)
		t.DialContext = func(ctx context.Context, network, address string) (net.Conn, error) {
			conn, err := dialer.DialContext(ctx, network, address)
			if err != nil {
				return nil, err
			}
			return stallConn{conn, stall}, nil
		}
	}).Freeze()
}

// stallConn fails a read or write once the connection has been silent for too long.
type stallConn struct {
	net.Conn
	stall time.Duration
}

func (c stallConn) Read(p []byte) (int, error) {
	if err := c.SetReadDeadline(time.Now().Add(c.stall)); err != nil {
		return 0, err
	}
	return c.Conn.Read(p)
}

// Write also moves the read deadline, because the read of the reply is already waiting while a request goes out.
func (c stallConn) Write(p []byte) (int, error) {
	if err := c.SetDeadline(time.Now().Add(c.stall)); err != nil {
		return 0, err
	}
	return c.Conn.Write(p)
}

// ReadFrom is how net/http sends a body without TLS. Left to itself it would use pieces of 32 KiB.
func (c stallConn) ReadFrom(body io.Reader) (int64, error) {
	return io.CopyBuffer(struct{ io.Writer }{c}, body, copyBuffer(body))
}

// copyBuffer returns a buffer for copying body, no larger than a body of known length needs.
func copyBuffer(body io.Reader) []byte {
	if limited, ok := body.(*io.LimitedReader); ok {
		return make([]byte, max(1, min(limited.N, copyBytes)))
	}
	return make([]byte, copyBytes)
}

func newRetryer(backoff time.Duration) aws.Retryer {
	standard := retry.NewStandard(func(o *retry.StandardOptions) {
		o.MaxAttempts = maxAttempts
		// The SDK's retry quota would be spent by an outage, and then fail calls that one retry would have saved.
		o.RateLimiter = ratelimit.None
		o.Backoff = retry.BackoffDelayerFunc(func(attempt int, _ error) (time.Duration, error) {
			ceiling := backoff << min(max(attempt-1, 0), maxAttempts)
			return ceiling/2 + rand.N(ceiling/2), nil
		})
	})
	// Racing conditional writes get this code, and the next attempt learns who won.
	return retry.AddWithErrorCodes(standard, "ConditionalRequestConflict")
}
