// The BROKER_LOGGER resource of DescribeConfigs and IncrementalAlterConfigs.
//
// Departure from Kafka: a node has one logger, root. As in Kafka, a change of its level lasts until the node stops.

package api

import (
	"log/slog"
	"slices"
	"strconv"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"varve/metadata/settings"
	"varve/wire/kafka"
)

const (
	rootLogger = "root"
	// levelStep is the distance between two of slog's levels. Kafka has one more below them and two above.
	levelStep  = slog.LevelInfo - slog.LevelDebug
	traceLevel = slog.LevelDebug - levelStep
)

func levelNames() []string {
	return []string{"TRACE", "DEBUG", "INFO", "WARN", "ERROR", "FATAL", "OFF"}
}

func (s *Server) checkOwnLogger(name string) error {
	if name != strconv.Itoa(int(s.settings.NodeID)) {
		return kafka.Errorf(kerr.InvalidRequest, "this is broker %d, which has no logger of broker %.80q", s.settings.NodeID, name)
	}
	return nil
}

func (s *Server) describeLogger(name string) ([]settings.Description, error) {
	if err := s.checkOwnLogger(name); err != nil {
		return nil, err
	}
	level := levelNames()[(s.settings.LogLevel.Level()-traceLevel)/levelStep]
	return []settings.Description{{Name: rootLogger, Doc: "The least severe messages that the node logs.",
		Origins: []settings.Origin{{Name: rootLogger, Value: level, Source: kmsg.ConfigSourceDynamicBrokerLoggerConfig}}}}, nil
}

func (s *Server) alterLogger(a alteration, validateOnly bool) error {
	if a.replace {
		return kafka.Errorf(kerr.InvalidRequest, "a logger's level is changed with IncrementalAlterConfigs")
	}
	if err := s.checkOwnLogger(a.name); err != nil {
		return err
	}
	level := s.settings.LogLevel.Level()
	for _, change := range a.changes {
		at := slices.Index(levelNames(), orEmpty(change.Value))
		switch {
		case change.Name != rootLogger:
			return kafka.Errorf(kerr.InvalidConfig, "there is no logger %.80q, only %s", change.Name, rootLogger)
		case change.Op != kmsg.IncrementalAlterConfigOpSet:
			return kafka.Errorf(kerr.InvalidRequest, "the level of %s can only be set", rootLogger)
		case at < 0:
			return kafka.Errorf(kerr.InvalidConfig, "%.80q is not among the levels %v", *change.Value, levelNames())
		}
		level = traceLevel + slog.Level(at)*levelStep
	}
	if !validateOnly {
		s.settings.LogLevel.Set(level)
	}
	return nil
}
