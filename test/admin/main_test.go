// Package admin_test drives the admin requests and the command line against real nodes. The tests that send raw
// requests to a single node also pass against Apache Kafka 4.4.0, given a pause for its changes to spread.
package admin_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"varve/test/fixture"
	"varve/test/harness"
)

const timeoutMs = 30_000

// peer sends raw requests to one node.
type peer struct {
	t    *testing.T
	conn *harness.Conn
}

func start(t *testing.T, settings harness.Settings) peer {
	t.Parallel()
	return peer{t, fixture.Dial(t, fixture.Start(t, harness.Options{Settings: settings}))}
}

func do[R kmsg.Response](p peer, version int16, request kmsg.Request) R {
	p.t.Helper()
	return fixture.Do[R](p.t, p.conn, version, request)
}

// expect checks an error code; a nil want is success.
func (p peer) expect(want *kerr.Error, code int16, about ...any) {
	p.t.Helper()
	require.Equal(p.t, fmt.Sprint(want), fmt.Sprint(kerr.TypedErrorForCode(code)), about...)
}

// topic describes a new topic. Its settings are KEY=VALUE, or KEY alone for null.
func topic(name string, partitions int32, replicas int16, settings ...string) kmsg.CreateTopicsRequestTopic {
	t := kmsg.CreateTopicsRequestTopic{Topic: name, NumPartitions: partitions, ReplicationFactor: replicas}
	for _, setting := range settings {
		key, value := split(setting)
		t.Configs = append(t.Configs, kmsg.CreateTopicsRequestTopicConfig{Name: key, Value: value})
	}
	return t
}

func split(setting string) (string, *string) {
	if key, value, found := strings.Cut(setting, "="); found {
		return key, &value
	}
	return setting, nil
}

func (p peer) create(topics ...kmsg.CreateTopicsRequestTopic) []kmsg.CreateTopicsResponseTopic {
	return do[*kmsg.CreateTopicsResponse](p, 7, &kmsg.CreateTopicsRequest{Topics: topics, TimeoutMillis: timeoutMs}).Topics
}

func (p peer) mustCreate(t kmsg.CreateTopicsRequestTopic) [16]byte {
	p.t.Helper()
	created := p.create(t)[0]
	p.expect(nil, created.ErrorCode)
	return created.TopicID
}

func named(names ...string) []kmsg.MetadataRequestTopic {
	topics := []kmsg.MetadataRequestTopic{}
	for _, name := range names {
		topics = append(topics, kmsg.MetadataRequestTopic{Topic: &name})
	}
	return topics
}

func (p peer) lookUp(name string) kmsg.MetadataResponseTopic {
	return do[*kmsg.MetadataResponse](p, 13, &kmsg.MetadataRequest{Topics: named(name)}).Topics[0]
}
