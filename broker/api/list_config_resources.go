// ListConfigResources, versions 0 and 1. Version 0 lists only subscriptions to client metrics, and there are none.

package api

import (
	"slices"
	"strconv"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

func (s *Server) listConfigResources(c *call, req *kmsg.ListConfigResourcesRequest) kmsg.Response {
	resp := kmsg.NewPtrListConfigResourcesResponse()
	known := []kmsg.ConfigResourceType{kmsg.ConfigResourceTypeGroupConfig, kmsg.ConfigResourceTypeClientMetrics,
		kmsg.ConfigResourceTypeBrokerLogger, kmsg.ConfigResourceTypeBroker, kmsg.ConfigResourceTypeTopic}
	if slices.ContainsFunc(req.ResourceTypes, func(kind int8) bool { return !slices.Contains(known, kmsg.ConfigResourceType(kind)) }) {
		resp.ErrorCode = kerr.UnsupportedVersion.Code
		return resp
	}
	view := s.clientView(c)
	for _, kind := range known {
		if req.Version == 0 || len(req.ResourceTypes) > 0 && !slices.Contains(req.ResourceTypes, int8(kind)) {
			continue
		}
		list := func(name string) {
			resp.ConfigResources = append(resp.ConfigResources, kmsg.ListConfigResourcesResponseConfigResource{Name: name, Type: int8(kind)})
		}
		switch kind {
		case kmsg.ConfigResourceTypeBroker, kmsg.ConfigResourceTypeBrokerLogger:
			for _, broker := range view.Brokers() {
				if _, ok := view.reachable[broker.ID]; ok {
					list(strconv.Itoa(int(broker.ID)))
				}
			}
		case kmsg.ConfigResourceTypeGroupConfig:
			for config := range view.GroupConfigs() {
				list(config.Group)
			}
		case kmsg.ConfigResourceTypeTopic:
			for topic := range view.Topics() {
				list(topic.Name)
			}
		}
	}
	return resp
}
