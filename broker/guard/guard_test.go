package guard

import (
	"context"
	"encoding/base64"
	"log/slog"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/otel/metric/noop"

	"varve/broker/audit"
	"varve/broker/auth"
	"varve/metadata/model"
	"varve/metadata/settings"
)

// openGuard has one listener, on loopback, and the user alice, whose password is "secret".
func openGuard(t *testing.T) *Guard {
	config, _, err := settings.Load(settings.Sources{Flags: []string{"listeners=SASL_PLAINTEXT://127.0.0.1:9092"}})
	require.NoError(t, err)
	logger, memory := slog.New(slog.DiscardHandler), model.NewMemory()
	txn, err := auth.SeedAdmin(memory.Image(), "alice", "secret")
	require.NoError(t, err)
	_, err = memory.Commit(txn)
	require.NoError(t, err)
	log, err := audit.New(config.Audit, logger, noop.Meter{})
	require.NoError(t, err)
	t.Cleanup(log.Close)
	authenticator := auth.New(config.Listeners, memory.Image, logger)
	t.Cleanup(authenticator.Close)
	g := New(Config{Settings: config, Audit: log})
	g.Open(memory.Image, authenticator)
	return g
}

func basic(address, password string) Claim {
	return Claim{Address: address, Authorization: "Basic " + base64.StdEncoding.EncodeToString([]byte("alice:"+password))}
}

func TestAListenerOnLoopbackAdmitsNobodyFromElsewhere(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := openGuard(t)
		for address, want := range map[string]error{"127.0.0.1:1": nil, "[::1]:1": nil, "192.0.2.1:1": ErrBadLogin, "[2001:db8::1]:1": ErrBadLogin} {
			_, err := g.Identify(t.Context(), basic(address, "secret"))
			require.Equal(t, want, err, address)
		}
	})
}

func TestALoginWithoutAVerdictIsDelayedLikeAWrongOne(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := openGuard(t)
		gone, cancel := context.WithCancel(t.Context())
		cancel()
		for range 1000 { // which fills the host's queue
			_, _ = g.Identify(gone, basic("127.0.0.1:1", "guess"))
		}
		for _, password := range []string{"guess", "secret"} {
			began := time.Now()
			_, err := g.Identify(t.Context(), basic("127.0.0.1:1", password))
			require.ErrorIs(t, err, ErrUndecided)
			require.Equal(t, g.config.Settings.Login.FailureDelay, time.Since(began))
		}
		<-time.After(time.Minute)
		_, err := g.Identify(t.Context(), basic("127.0.0.1:1", "secret"))
		require.NoError(t, err)
	})
}
