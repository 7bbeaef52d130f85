// DescribeCluster, versions 0 to 2.
//
// Departure from Kafka: the controller is named as in Metadata. A broker counts as fenced while it is not live.

package api

import (
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"varve/broker/auth/acl"
	"varve/wire/kafka"
)

const (
	brokerEndpoints     = 1
	controllerEndpoints = 2
)

func (s *Server) describeCluster(c *call, req *kmsg.DescribeClusterRequest) kmsg.Response {
	resp := req.ResponseKind().(*kmsg.DescribeClusterResponse)
	if req.Version >= 1 && req.EndpointType != brokerEndpoints {
		err := kafka.Errorf(kerr.UnsupportedEndpointType, "%d is not a type of endpoint", req.EndpointType)
		if req.EndpointType == controllerEndpoints {
			err = kafka.Errorf(kerr.MismatchedEndpointType, "this is a broker's endpoint, and controllers have none of their own")
		}
		resp.ErrorCode, resp.ErrorMessage = kafka.Code(err), kafka.Message(err)
		return resp
	}
	view := s.clientView(c)
	resp.ClusterID, resp.ControllerID = view.Cluster().ID, int32(view.controller)
	resp.ClusterAuthorizedOperations = c.operationsIf(req.IncludeClusterAuthorizedOperations, acl.Cluster())
	for _, broker := range view.Brokers() {
		listener, ok := broker.Listener(c.listener)
		if fenced := view.unreachable(broker.ID); ok && !broker.ControllerOnly && (!fenced || req.IncludeFencedBrokers) {
			resp.Brokers = append(resp.Brokers, kmsg.DescribeClusterResponseBroker{
				NodeID: int32(broker.ID), Host: listener.Host, Port: listener.Port, Rack: orNull(broker.Rack), IsFenced: fenced,
			})
		}
	}
	return resp
}
