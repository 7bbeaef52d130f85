package api

// DescribeClientQuotas and AlterClientQuotas 0-1. Unlike in Kafka, an ip must be an address and not a host's name,
// cold_read_byte_rate is a key, and controller_mutation_rate is not.

import (
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"varve/broker/quota"
	"varve/metadata/model"
	"varve/wire/kafka"
)

// entityPart returns the part of an entity that has Kafka's name for its type, or nil.
func entityPart(e *model.QuotaEntity, kind string) *model.QuotaName {
	switch kind {
	case "user":
		return &e.User
	case "client-id":
		return &e.ClientID
	case "ip":
		return &e.IP
	}
	return nil
}

func quotaName(name *string) model.QuotaName {
	if name == nil {
		return model.QuotaName{Default: true}
	}
	return model.QuotaName{Named: true, Name: *name}
}

func (s *Server) describeClientQuotas(_ *call, req *kmsg.DescribeClientQuotasRequest) kmsg.Response {
	resp := kmsg.NewPtrDescribeClientQuotasResponse()
	if err := checkQuotaFilter(req.Components); err != nil {
		resp.ErrorCode, resp.ErrorMessage = kafka.Code(err), kafka.Message(err)
		return resp
	}
	resp.Entries = []kmsg.DescribeClientQuotasResponseEntry{}
	for q := range s.metadata.Image().Quotas() {
		if slices.ContainsFunc(req.Components, func(c kmsg.DescribeClientQuotasRequestComponent) bool {
			part := *entityPart(&q.Entity, c.EntityType)
			return part == model.QuotaName{} || c.MatchType != kmsg.QuotasMatchTypeAny && part != quotaName(c.Match)
		}) {
			continue
		}
		if entry := describeQuota(q); !req.Strict || len(entry.Entity) == len(req.Components) {
			resp.Entries = append(resp.Entries, entry)
		}
	}
	return resp
}

func checkQuotaFilter(components []kmsg.DescribeClientQuotasRequestComponent) error {
	var seen model.QuotaEntity
	for _, c := range components {
		part := entityPart(&seen, c.EntityType)
		switch {
		case c.EntityType == "":
			return kafka.Errorf(kerr.InvalidRequest, "the filter has an empty entity type")
		case part == nil:
			return kafka.Errorf(kerr.UnsupportedVersion, "%.80q is no entity type; there are user, client-id and ip", c.EntityType)
		case part.Default:
			return kafka.Errorf(kerr.InvalidRequest, "the filter has the entity type %s twice", c.EntityType)
		case c.MatchType < kmsg.QuotasMatchTypeExact || c.MatchType > kmsg.QuotasMatchTypeAny:
			return kafka.Errorf(kerr.InvalidRequest, "the filter has the unknown match type %d", c.MatchType)
		case (c.Match != nil) != (c.MatchType == kmsg.QuotasMatchTypeExact):
			return kafka.Errorf(kerr.InvalidRequest, "the filter must give a name for an exact match, and for no other")
		}
		part.Default = true
	}
	if seen.IP.Default && len(components) > 1 {
		return kafka.Errorf(kerr.InvalidRequest, "a filter for an ip cannot also be for a user or a client id")
	}
	return nil
}

func describeQuota(q *model.Quota) (entry kmsg.DescribeClientQuotasResponseEntry) {
	for _, kind := range []string{"user", "client-id", "ip"} {
		if part := entityPart(&q.Entity, kind); part.Named {
			entry.Entity = append(entry.Entity, kmsg.DescribeClientQuotasResponseEntryEntity{Type: kind, Name: new(part.Name)})
		} else if part.Default {
			entry.Entity = append(entry.Entity, kmsg.DescribeClientQuotasResponseEntryEntity{Type: kind})
		}
	}
	for _, key := range slices.Sorted(maps.Keys(q.Values)) {
		entry.Values = append(entry.Values, kmsg.DescribeClientQuotasResponseEntryValue{Key: key, Value: q.Values[key]})
	}
	return entry
}

func (s *Server) alterClientQuotas(c *call, req *kmsg.AlterClientQuotasRequest) kmsg.Response {
	entities, errs := make([]model.QuotaEntity, len(req.Entries)), make([]error, len(req.Entries))
	refusal := s.authorizeOnCluster(c, toAlterClusterConfigs)
	if refusal == nil && len(req.Entries) > maxAlteredQuotas {
		refusal = kafka.Errorf(kerr.PolicyViolation, "one request can alter %d quotas at most", maxAlteredQuotas)
	}
	mentions := map[model.QuotaEntity]int{}
	for i, entry := range req.Entries {
		if errs[i] = refusal; refusal == nil {
			entities[i], errs[i] = checkAlteration(entry)
			mentions[entities[i]]++
		}
	}
	for i, entity := range entities {
		if errs[i] == nil && mentions[entity] > 1 {
			errs[i] = errRepeated("entity")
		}
	}
	var outcome error
	if slices.Contains(errs, nil) {
		ctx, cancel := adminContext(c, 0)
		defer cancel()
		outcome = s.metadata.ChangeAccess(ctx, func(image *model.Image) (model.Txn, error) {
			var quotas []model.Quota
			for i, entry := range req.Entries {
				if errs[i] == nil {
					quotas = append(quotas, alteredQuota(image, entities[i], entry.Ops))
				}
			}
			txn, err := model.SetQuotas(image, quotas...)
			if req.ValidateOnly {
				txn = model.Txn{}
			}
			return txn, err
		})
	}
	resp := kmsg.NewPtrAlterClientQuotasResponse()
	for i, entry := range req.Entries {
		if errs[i] == nil {
			errs[i] = outcome
		}
		result := kmsg.AlterClientQuotasResponseEntry{ErrorCode: kafka.Code(errs[i]), ErrorMessage: kafka.Message(errs[i])}
		for _, part := range entry.Entity {
			result.Entity = append(result.Entity, kmsg.AlterClientQuotasResponseEntryEntity{Type: part.Type, Name: part.Name})
		}
		resp.Entries = append(resp.Entries, result)
	}
	return resp
}

func checkAlteration(entry kmsg.AlterClientQuotasRequestEntry) (entity model.QuotaEntity, err error) {
	for _, given := range entry.Entity {
		part := entityPart(&entity, given.Type)
		if part == nil {
			return entity, kafka.Errorf(kerr.InvalidRequest, "%.80q is no entity type; there are user, client-id and ip", given.Type)
		}
		if *part != (model.QuotaName{}) {
			return entity, errRepeated("entity type")
		}
		*part = quotaName(given.Name)
	}
	if err := quota.CheckEntity(entity); err != nil {
		return entity, err
	}
	ops, repeated := distinct(entry.Ops, func(op kmsg.AlterClientQuotasRequestEntryOp) string { return op.Key })
	for _, op := range ops {
		if repeated[op.Key] {
			return entity, errRepeated("key")
		}
		if err := quota.CheckValue(entity, op.Key, op.Value); err != nil && !op.Remove {
			return entity, err
		}
	}
	return entity, nil
}

func alteredQuota(image *model.Image, entity model.QuotaEntity, ops []kmsg.AlterClientQuotasRequestEntryOp) model.Quota {
	values := map[string]float64{}
	if old := image.Quota(entity); old != nil {
		maps.Copy(values, old.Values)
	}
	for _, op := range ops {
		if values[op.Key] = op.Value; op.Remove {
			delete(values, op.Key)
		}
	}
	return model.Quota{Entity: entity, Values: values}
}
