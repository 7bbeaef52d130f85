// DeleteTopics, versions 1 to 6.
//
// Departures from Kafka: internal topics cannot be deleted. A timeout of 0 or less still waits for the outcome.

package api

import (
	"context"
	"errors"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"varve/metadata/model"
	"varve/wire/kafka"
)

// deletion is one entry of the reply.
type deletion struct {
	name *string
	id   kafka.TopicID
	err  error
}

func (s *Server) deleteTopics(c *call, req *kmsg.DeleteTopicsRequest) kmsg.Response {
	ctx, cancel := adminContext(c, req.TimeoutMillis)
	defer cancel()
	targets := req.Topics
	for _, name := range req.TopicNames {
		targets = append(targets, kmsg.DeleteTopicsRequestTopic{Topic: &name})
	}
	var refusal error
	switch {
	case s.settings.DeleteTopics:
		refusal = s.metadata.Sync(ctx)
	case req.Version < 3:
		refusal = kafka.Errorf(kerr.InvalidRequest, "delete.topic.enable is false")
	default:
		refusal = kafka.Errorf(kerr.TopicDeletionDisabled, "delete.topic.enable is false")
	}
	image := s.metadata.Image()
	type key struct {
		name    string
		id      kafka.TopicID
		refused bool
	}
	keyOf := func(d deletion) key { return key{orEmpty(d.name), d.id, d.err != nil} }
	asAsked := func(t kmsg.DeleteTopicsRequestTopic) key { return key{name: orEmpty(t.Topic), id: t.TopicID} }
	targets, askedTwice := distinct(targets, asAsked)
	var deletions []deletion
	for _, target := range targets {
		switch {
		case refusal != nil:
			deletions = append(deletions, deletion{target.Topic, target.TopicID, refusal})
		case askedTwice[asAsked(target)]:
			deletions = append(deletions, deletion{target.Topic, target.TopicID, errRepeated("topic")})
		default:
			deletions = append(deletions, s.authorizeDeletion(c, target, resolveDeletion(image, target)))
		}
	}
	deletions, repeated := distinct(deletions, keyOf) // once by name and once by id

	resp := req.ResponseKind().(*kmsg.DeleteTopicsResponse)
	for _, d := range deletions {
		if refusal == nil && repeated[keyOf(d)] {
			d.err = errRepeated("topic")
		} else if d.err == nil {
			d.err = s.deleteTopic(ctx, d, req.Version)
		}
		resp.Topics = append(resp.Topics, kmsg.DeleteTopicsResponseTopic{Topic: d.name, TopicID: d.id, ErrorCode: kafka.Code(d.err), ErrorMessage: kafka.Message(d.err)})
	}
	return resp
}

// authorizeDeletion tells a client nothing of a topic that it may not describe: not whether its name is taken, nor
// which name goes with which id. As in Kafka, the right to delete is enough for one that gives the id.
func (s *Server) authorizeDeletion(c *call, target kmsg.DeleteTopicsRequestTopic, d deletion) deletion {
	if d.name == nil || errors.Is(d.err, kerr.InvalidRequest) || c.mayOnCluster(toDeleteInCluster) {
		return d
	}
	if target.Topic == nil && c.may(toDeleteTopic, *d.name) {
		return d
	}
	if err := s.authorize(c, toDescribeTopic, *d.name); err != nil {
		return deletion{target.Topic, target.TopicID, err}
	}
	if d.err == nil {
		if d.err = s.authorize(c, toDeleteTopic, *d.name); d.err != nil {
			d.id = target.TopicID
		}
	}
	return d
}

func resolveDeletion(image *model.Image, target kmsg.DeleteTopicsRequestTopic) deletion {
	d := deletion{name: target.Topic, id: target.TopicID}
	var topic *model.Topic
	switch {
	case (d.name == nil) == (d.id == kafka.TopicID{}):
		d.err = kafka.Errorf(kerr.InvalidRequest, "give either a topic's name or its id")
	case d.name != nil:
		topic, d.err = image.Topic(*d.name), errNoTopic(*d.name)
	default:
		topic, d.err = image.TopicByID(d.id), kafka.Errorf(kerr.UnknownTopicID, "no topic has the id %s", d.id)
	}
	if topic != nil {
		return deletion{name: &topic.Name, id: topic.ID}
	}
	return d
}

func (s *Server) deleteTopic(ctx context.Context, d deletion, version int16) error {
	if kafka.IsInternal(*d.name) {
		return kafka.Errorf(kerr.InvalidRequest, "%s is internal, and cannot be deleted", *d.name)
	}
	err := s.metadata.DeleteTopic(ctx, d.id)
	if version < 6 && errors.Is(err, kerr.UnknownTopicID) { // someone else was quicker
		return errNoTopic(*d.name)
	}
	return err
}
