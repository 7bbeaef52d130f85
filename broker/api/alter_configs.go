// AlterConfigs, versions 0 to 2.
//
// Departures from Kafka: of a broker's settings only the replication throttle rates and cordoned.log.dirs can change,
// and any node takes the request, so that a broker that is down can be drained. A topic with archived data stays tiered.

package api

import (
	"context"
	"maps"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"varve/metadata/model"
	"varve/metadata/settings"
	"varve/wire/kafka"
)

func (s *Server) alterConfigs(c *call, req *kmsg.AlterConfigsRequest) kmsg.Response {
	alterations := make([]alteration, len(req.Resources))
	for i, resource := range req.Resources {
		alterations[i] = alteration{configResource: configResource{resource.ResourceType, resource.ResourceName}, replace: true}
		for _, config := range resource.Configs {
			alterations[i].changes = append(alterations[i].changes, settingChange{Name: config.Name, Op: kmsg.IncrementalAlterConfigOpSet, Value: config.Value})
		}
	}
	resp := req.ResponseKind().(*kmsg.AlterConfigsResponse)
	for i, err := range s.alter(c, alterations, req.ValidateOnly) {
		resp.Resources = append(resp.Resources, kmsg.AlterConfigsResponseResource{
			ResourceType: alterations[i].kind, ResourceName: alterations[i].name, ErrorCode: kafka.Code(err), ErrorMessage: kafka.Message(err),
		})
	}
	return resp
}

type configResource struct {
	kind kmsg.ConfigResourceType
	name string
}

type settingChange = kmsg.IncrementalAlterConfigsRequestResourceConfig

// alteration is all that one request changes in one resource. It is applied whole or not at all.
type alteration struct {
	configResource
	changes []settingChange
	// replace drops the settings that changes leaves out.
	replace bool
}

// alter returns an outcome for each alteration.
func (s *Server) alter(c *call, alterations []alteration, validateOnly bool) []error {
	ctx, cancel := adminContext(c, 0)
	defer cancel()
	_, repeated := distinct(alterations, func(a alteration) configResource { return a.configResource })
	outcomes := make([]error, len(alterations))
	for i, a := range alterations {
		switch err := checkChanges(a.changes); {
		case repeated[a.configResource]:
			outcomes[i] = errRepeated("resource")
		case err != nil:
			outcomes[i] = err
		case a.kind == kmsg.ConfigResourceTypeTopic:
			outcomes[i] = s.alterTopic(ctx, a, validateOnly)
		default:
			outcomes[i] = s.alterBroker(ctx, a, validateOnly)
		}
	}
	return outcomes
}

func (s *Server) alterTopic(ctx context.Context, a alteration, validateOnly bool) error {
	return s.metadata.AlterTopicConfig(ctx, a.name, func(old map[string]string) (map[string]string, error) {
		image := s.metadata.Image()
		next, err := a.applyTo(old, s.settings.DescribeTopic(a.name, old, brokerCount(image)))
		if err != nil {
			return nil, err
		}
		if next, err = s.settings.CheckTopic(a.name, next); err != nil {
			return nil, err
		}
		if s.settings.Topic(a.name, old, 0).Tiered && !s.settings.Topic(a.name, next, 0).Tiered && hasArchive(image, a.name) {
			return nil, kafka.Errorf(kerr.InvalidConfig,
				"topic %s has data in the bucket, so it cannot become compacted or untiered; remote.log.copy.disable=true stops further uploads", a.name)
		}
		if validateOnly {
			return old, nil
		}
		return next, nil
	})
}

func hasArchive(image *model.Image, name string) bool {
	if topic := image.Topic(name); topic != nil {
		for p := range image.PartitionsOf(topic.ID) {
			if archive := image.Archive(p.ID()); archive != nil && archive.End > archive.Start {
				return true
			}
		}
	}
	return false
}

func (s *Server) alterBroker(ctx context.Context, a alteration, validateOnly bool) error {
	node, err := brokerResource(a.kind, a.name)
	if err != nil {
		return err
	}
	if err := s.metadata.Sync(ctx); err != nil {
		return err
	}
	return s.metadata.Update(ctx, func(image *model.Image) (txn model.Txn, err error) {
		next, err := a.applyTo(runtimeSettings(image, node), s.settings.Describe(nil, runtimeSettings(image, node), 0))
		if err != nil {
			return txn, err
		}
		if next, err = settings.CheckRuntime(next); err != nil {
			return txn, err
		}
		draining := next[settings.CordonedLogDirs] != ""
		delete(next, settings.CordonedLogDirs)
		if node != kafka.NoNode {
			txn, err = model.SetDraining(image, node, draining)
		} else if draining {
			err = kafka.Errorf(kerr.InvalidRequest, "%s is set on one broker at a time", settings.CordonedLogDirs)
		}
		if err == nil && !maps.Equal(next, image.BrokerConfig(node)) {
			var write model.Txn
			write, err = model.SetBrokerConfig(image, node, next)
			txn = model.Merge(txn, write)
		}
		if validateOnly {
			txn = model.Txn{}
		}
		return txn, err
	})
}
