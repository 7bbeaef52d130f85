package quorum

import (
	"context"
	"log/slog"

	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"
)

// newEtcdLogger passes on etcd's errors as warnings. Its own warnings repeat for as long as any peer is down, so they
// are for debugging. It panics where etcd would exit.
func newEtcdLogger(logger *slog.Logger) *zap.Logger {
	return zap.New(slogCore{logger.With("from", "etcd")}, zap.WithFatalHook(zapcore.WriteThenPanic))
}

type slogCore struct{ logger *slog.Logger }

func (c slogCore) Enabled(level zapcore.Level) bool {
	return level > zap.WarnLevel || level == zap.WarnLevel && c.logger.Enabled(context.Background(), slog.LevelDebug)
}

func (c slogCore) With(fields []zap.Field) zapcore.Core { return c.with(fields) }

func (c slogCore) with(fields []zap.Field) slogCore {
	encoder := zapcore.NewMapObjectEncoder()
	for _, field := range fields {
		field.AddTo(encoder)
	}
	logger := c.logger
	for key, value := range encoder.Fields {
		logger = logger.With(key, value)
	}
	return slogCore{logger}
}

func (c slogCore) Check(entry zapcore.Entry, checked *zapcore.CheckedEntry) *zapcore.CheckedEntry {
	if c.Enabled(entry.Level) {
		return checked.AddCore(entry, c)
	}
	return checked
}

func (c slogCore) Write(entry zapcore.Entry, fields []zap.Field) error {
	level := slog.LevelWarn
	switch {
	case entry.Level > zap.ErrorLevel:
		level = slog.LevelError
	// Every first start that is quicker than etcd's first flush gets this error, and a retry soon succeeds.
	case entry.Level == zap.WarnLevel || entry.Message == "failed to update storage version":
		level = slog.LevelDebug
	}
	c.with(fields).logger.Log(context.Background(), level, entry.Message)
	return nil
}

func (slogCore) Sync() error { return nil }
