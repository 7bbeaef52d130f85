// CreateAcls, DescribeAcls and DeleteAcls 1-3.
//
// Departure from Kafka: an ACL's host must be *, an address or a range, since a name would never match.

package api

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"varve/broker/auth/acl"
	"varve/metadata/model"
	"varve/wire/kafka"
)

// refuseACLs returns why a request cannot be served whatever it says, if there is a reason.
func (s *Server) refuseACLs(c *call, n need, entries int) error {
	if !s.authorizer.On() {
		return kafka.Errorf(kerr.SecurityDisabled, "authorization is off; give the brokers a listener that authenticates, or set varve.authorization=on")
	}
	if err := s.authorizeOnCluster(c, n); err != nil {
		return err
	}
	if entries > maxChangedACLs {
		return kafka.Errorf(kerr.PolicyViolation, "one request can hold %d ACLs or filters at most, not %d", maxChangedACLs, entries)
	}
	return nil
}

func (s *Server) createACLs(c *call, req *kmsg.CreateACLsRequest) kmsg.Response {
	ctx, cancel := adminContext(c, 0)
	defer cancel()
	refusal := s.refuseACLs(c, toAlterCluster, len(req.Creations))
	var valid []model.ACL
	faults := make([]error, len(req.Creations))
	for i, asked := range req.Creations {
		entry := model.ACL{Resource: asked.ResourceType, Name: asked.ResourceName, Pattern: asked.ResourcePatternType,
			Principal: asked.Principal, Host: asked.Host, Operation: asked.Operation, Permission: asked.PermissionType}
		if faults[i] = cmp.Or(refusal, acl.Check(entry)); faults[i] == nil {
			valid = append(valid, entry)
		}
	}
	var failure error
	if len(valid) > 0 {
		failure = s.metadata.ChangeAccess(ctx, func(image *model.Image) (model.Txn, error) { return model.CreateACLs(image, valid...) })
	}
	resp := kmsg.NewPtrCreateACLsResponse()
	for _, fault := range faults {
		err := cmp.Or(fault, failure)
		resp.Results = append(resp.Results, kmsg.CreateACLsResponseResult{ErrorCode: kafka.Code(err), ErrorMessage: kafka.Message(err)})
	}
	return resp
}

func (s *Server) describeACLs(c *call, req *kmsg.DescribeACLsRequest) kmsg.Response {
	filter := acl.Filter{ResourceType: req.ResourceType, ResourceName: req.ResourceName, ResourcePatternType: req.ResourcePatternType,
		Principal: req.Principal, Host: req.Host, Operation: req.Operation, PermissionType: req.PermissionType}
	resp := kmsg.NewPtrDescribeACLsResponse()
	if err := cmp.Or(s.refuseACLs(c, toDescribeCluster, 1), filter.Check()); err != nil {
		resp.ErrorCode, resp.ErrorMessage = kafka.Code(err), kafka.Message(err)
		return resp
	}
	byPattern := func(a, b *model.ACL) int {
		return cmp.Or(cmp.Compare(a.Resource, b.Resource), strings.Compare(a.Name, b.Name), cmp.Compare(a.Pattern, b.Pattern))
	}
	found := slices.DeleteFunc(slices.Collect(s.metadata.Image().ACLs()), func(entry *model.ACL) bool { return !filter.Matches(entry) })
	slices.SortStableFunc(found, byPattern)
	for i, entry := range found {
		if i == 0 || byPattern(found[i-1], entry) != 0 {
			resp.Resources = append(resp.Resources, kmsg.DescribeACLsResponseResource{ResourceType: entry.Resource, ResourceName: entry.Name, ResourcePatternType: entry.Pattern})
		}
		resource := &resp.Resources[len(resp.Resources)-1]
		resource.ACLs = append(resource.ACLs, kmsg.DescribeACLsResponseResourceACL{
			Principal: entry.Principal, Host: entry.Host, Operation: entry.Operation, PermissionType: entry.Permission})
	}
	return resp
}

func (s *Server) deleteACLs(c *call, req *kmsg.DeleteACLsRequest) kmsg.Response {
	ctx, cancel := adminContext(c, 0)
	defer cancel()
	matches := make([][]*model.ACL, len(req.Filters))
	refusal := s.refuseACLs(c, toAlterCluster, len(req.Filters))
	if refusal == nil {
		refusal = s.metadata.ChangeAccess(ctx, func(image *model.Image) (model.Txn, error) { return matchACLs(image, req.Filters, matches) })
	}
	resp := kmsg.NewPtrDeleteACLsResponse()
	for i := range req.Filters {
		err := cmp.Or(refusal, (*acl.Filter)(&req.Filters[i]).Check())
		result := kmsg.DeleteACLsResponseResult{ErrorCode: kafka.Code(err), ErrorMessage: kafka.Message(err)}
		if err != nil {
			matches[i] = nil
		}
		for _, entry := range matches[i] {
			result.MatchingACLs = append(result.MatchingACLs, kmsg.DeleteACLsResponseResultMatchingACL{
				ResourceType: entry.Resource, ResourceName: entry.Name, ResourcePatternType: entry.Pattern,
				Principal: entry.Principal, Host: entry.Host, Operation: entry.Operation, PermissionType: entry.Permission})
		}
		resp.Results = append(resp.Results, result)
	}
	return resp
}

// matchACLs fills matches for each filter, and returns the deletion of them all.
func matchACLs(image *model.Image, filters []kmsg.DeleteACLsRequestFilter, matches [][]*model.ACL) (model.Txn, error) {
	all, doomed, count := slices.Collect(image.ACLs()), map[model.ACL]bool{}, 0
	for i := range filters {
		filter := (*acl.Filter)(&filters[i])
		if matches[i] = nil; filter.Check() != nil {
			continue
		}
		for _, entry := range all {
			if filter.Matches(entry) {
				matches[i], doomed[*entry] = append(matches[i], entry), true
			}
		}
		if count += len(matches[i]); count > maxChangedACLs {
			return model.Txn{}, kafka.Errorf(kerr.InvalidRequest, "one request can delete %d ACLs at most; use narrower filters", maxChangedACLs)
		}
	}
	return model.DeleteACLs(image, slices.Collect(maps.Keys(doomed))...), nil
}
