package api

// The GROUP resource of DescribeConfigs, AlterConfigs and IncrementalAlterConfigs. Unlike in Kafka, a group has
// only the settings of the consumer protocol, and none of share or streams groups.

import (
	"context"

	"github.com/twmb/franz-go/pkg/kerr"

	"varve/metadata/model"
	"varve/metadata/settings"
	"varve/wire/kafka"
)

func (s *Server) describeGroupSettings(image *model.Image, group string) ([]settings.Description, error) {
	if group == "" {
		return nil, kafka.Errorf(kerr.InvalidRequest, "Group name must not be empty")
	}
	return s.settings.DescribeGroup(image.GroupConfig(group)), nil
}

func (s *Server) alterGroup(ctx context.Context, a alteration, validateOnly bool) error {
	if err := s.metadata.Sync(ctx); err != nil {
		return err
	}
	return s.metadata.Update(ctx, func(image *model.Image) (txn model.Txn, err error) {
		next, err := a.applyTo(image.GroupConfig(a.name), nil)
		if err == nil {
			next, err = s.settings.CheckGroup(next)
		}
		if err == nil {
			txn, err = model.SetGroupConfig(image, a.name, next)
		}
		if validateOnly {
			txn = model.Txn{}
		}
		return txn, err
	})
}
