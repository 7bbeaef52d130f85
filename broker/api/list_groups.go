package api

// ListGroups 0-5, as in Kafka: the groups that this node coordinates.

import (
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"

	"varve/wire/kafka"
)

func (s *Server) listGroups(c *call, req *kmsg.ListGroupsRequest) kmsg.Response {
	groups, err := s.groups.List()
	hasState, hasType := groupFilter(req.StatesFilter), groupFilter(req.TypesFilter)
	resp := kmsg.NewPtrListGroupsResponse()
	resp.ErrorCode = kafka.Code(err)
	seesAll := c.mayOnCluster(toDescribeCluster)
	resp.Groups = slices.DeleteFunc(groups, func(g kmsg.ListGroupsResponseGroup) bool {
		return !hasState(g.GroupState) || !hasType(g.GroupType) || !seesAll && !c.may(toDescribeGroup, g.Group)
	})
	return resp
}

// groupFilter matches any of the names, whatever their case and surrounding spaces, or everything if there are none.
func groupFilter(names []string) func(string) bool {
	wanted := map[string]bool{}
	for _, name := range names {
		wanted[strings.ToLower(strings.TrimSpace(name))] = true
	}
	return func(name string) bool { return len(wanted) == 0 || wanted[strings.ToLower(name)] }
}
