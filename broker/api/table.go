package api

import (
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// endpoint is one Kafka request. The table of them drives dispatch, ApiVersions and docs/apis.md.
type endpoint struct {
	key      kmsg.Key
	min, max int16
	// frameBytes is the largest request that is read.
	frameBytes int
	// handle is nil for Produce and Fetch, which a connection serves itself.
	handle func(*Server, *call, kmsg.Request) kmsg.Response
	// flexibleFrom is the first version with compact lengths and tagged fields.
	flexibleFrom int16
}

// row makes the endpoint of a handler. Handlers run one at a time for each connection, and may block.
func row[R kmsg.Request](minVersion, maxVersion int16, frameBytes int, handler func(*Server, *call, R) kmsg.Response) endpoint {
	var request R // Key does not look at its receiver
	return endpoint{key: kmsg.Key(request.Key()), min: minVersion, max: maxVersion, frameBytes: frameBytes,
		handle: func(s *Server, c *call, request kmsg.Request) kmsg.Response { return handler(s, c, request.(R)) }}
}

func table() []endpoint {
	return slices.Concat([]endpoint{
		{key: kmsg.Produce, min: 3, max: 13},
		{key: kmsg.Fetch, min: 4, max: 18, frameBytes: listFrameBytes},
		row(1, 11, listFrameBytes, (*Server).listOffsets),
		row(0, 5, controlFrameBytes, (*Server).apiVersions),
		row(0, 2, listFrameBytes, (*Server).deleteRecords),
		row(0, 5, controlFrameBytes, (*Server).initProducerID),
		row(2, 4, listFrameBytes, (*Server).offsetForLeaderEpoch),
	}, groupEndpoints(), adminEndpoints())
}

func indexByKey(endpoints []endpoint) []*endpoint {
	byKey := make([]*endpoint, kmsg.MaxKey+1)
	for _, e := range endpoints {
		request := e.key.Request()
		for request.SetVersion(0); !request.IsFlexible() && e.flexibleFrom <= e.max; request.SetVersion(e.flexibleFrom) {
			e.flexibleFrom++
		}
		byKey[e.key] = &e
	}
	return byKey
}
