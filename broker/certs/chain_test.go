package certs

import (
	"crypto/x509"
	"slices"
	"strconv"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
)

func TestALongChainIsRefusedAndARefusalIsRemembered(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		root := issue(t, "root", time.Hour, nil)
		var chain []*x509.Certificate
		for last := root; len(chain) < 6; {
			last = issue(t, strconv.Itoa(len(chain)), time.Hour, last)
			chain = slices.Insert(chain, 0, last.parsed)
		}
		server := &Server{source: &source{}}
		trust := func(authority *issued) {
			server.source.current.Store(&Material{Roots: pool([]*x509.Certificate{authority.parsed})})
		}

		trust(issue(t, "other", time.Hour, nil))
		require.ErrorAs(t, server.VerifyClient(chain[1:]), new(x509.UnknownAuthorityError))
		require.ErrorContains(t, server.VerifyClient(chain[1:]), "just been refused")
		<-time.After(refusalMemory + time.Second)
		require.ErrorAs(t, server.VerifyClient(chain[1:]), new(x509.UnknownAuthorityError))

		trust(root)
		require.NoError(t, server.VerifyClient(chain[1:]))
		require.ErrorContains(t, server.VerifyClient(chain), "at most 5")
	})
}
