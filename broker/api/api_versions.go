package api

// ApiVersions 0-5.

import (
	"regexp"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"varve/wire/kafka"
)

var softwareLabel = regexp.MustCompile(`^[a-zA-Z0-9](?:[a-zA-Z0-9\-.]*[a-zA-Z0-9])?$`)

func (s *Server) apiVersions(_ *call, req *kmsg.ApiVersionsRequest) kmsg.Response {
	resp := kmsg.NewPtrApiVersionsResponse()
	if resp.ErrorCode = kafka.Code(s.checkClient(req)); resp.ErrorCode != 0 {
		return resp
	}
	for _, e := range s.endpoints {
		if e != nil {
			resp.ApiKeys = append(resp.ApiKeys, e.advertised())
		}
	}
	listFeatures(resp)
	return resp
}

// checkClient refuses a client that is badly named, or that meant to reach another node or cluster (KIP-1242).
func (s *Server) checkClient(req *kmsg.ApiVersionsRequest) error {
	switch {
	case req.Version >= 3 && (!softwareLabel.MatchString(req.ClientSoftwareName) || !softwareLabel.MatchString(req.ClientSoftwareVersion)):
		return kerr.InvalidRequest
	case req.Version < 5 || req.ClusterID == nil && req.NodeID < 0:
		return nil
	case req.ClusterID == nil || req.NodeID < 0:
		return kerr.InvalidRequest
	case *req.ClusterID != s.metadata.Image().Cluster().ID || kafka.NodeID(req.NodeID) != s.settings.NodeID:
		return kerr.RebootstrapRequired
	}
	return nil
}

// apiVersionsTooNew is in the layout of version 0, which every client can read, and tells it which version to try.
func (s *Server) apiVersionsTooNew() kmsg.Response {
	resp := kmsg.NewPtrApiVersionsResponse()
	resp.ErrorCode = kerr.UnsupportedVersion.Code
	resp.ApiKeys = append(resp.ApiKeys, s.endpoints[kmsg.ApiVersions].advertised())
	return resp
}

func (e *endpoint) advertised() kmsg.ApiVersionsResponseApiKey {
	key := kmsg.ApiVersionsResponseApiKey{ApiKey: e.key.Int16(), MinVersion: e.min, MaxVersion: e.max}
	if e.key == kmsg.Produce {
		// As Kafka does: librdkafka before 2.11.1 stops compressing unless version 0 is listed, but never sends it.
		key.MinVersion = 0
	}
	return key
}
