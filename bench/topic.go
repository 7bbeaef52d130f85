package main

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"slices"
	"strconv"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"varve/test/harness"
)

// What ListOffsets takes in place of a time.
const (
	logEnd        = -1
	earliestLocal = -4
	latestTiered  = -5
)

// topic has the partitions of a load, and is driven through Kafka's protocol alone.
type topic struct {
	broker, name string
	replicas     int
	load         *load
	// dial opens the connections that carry records.
	dial func(broker string) (*link, error)
	// from is the batch of the load at which produce and consume begin.
	from int
}

// createTopic makes a topic of one replica.
func createTopic(ctx context.Context, broker string, load *load, settings map[string]*string) (*topic, error) {
	return createReplicatedTopic(ctx, broker, 1, load, settings)
}

// createReplicatedTopic returns once every partition has a leader that answers.
func createReplicatedTopic(ctx context.Context, broker string, replicas int, load *load, settings map[string]*string) (*topic, error) {
	t := &topic{broker: broker, name: "bench-" + rand.Text()[:8], replicas: replicas, load: load, dial: dial}
	if err := t.administer(func(admin *kadm.Client) error {
		_, err := admin.CreateTopic(ctx, int32(load.partitions), int16(replicas), settings, t.name)
		return err
	}); err != nil {
		return nil, fmt.Errorf("creating a topic: %w", err)
	}
	return t, t.awaitOffset(ctx, "the leaders", logEnd, 0)
}

// route is a broker and the partitions that it leads.
type route struct {
	broker     string
	partitions []int32
}

// routes asks once who leads each partition.
func (t *topic) routes() ([]route, error) {
	response, err := ask(t.broker, &kmsg.MetadataRequest{Version: 9, Topics: []kmsg.MetadataRequestTopic{{Topic: &t.name}}})
	if err != nil {
		return nil, err
	}
	metadata := response.(*kmsg.MetadataResponse)
	var routes []route
	led := 0
	for _, broker := range metadata.Brokers {
		r := route{broker: net.JoinHostPort(broker.Host, strconv.Itoa(int(broker.Port)))}
		for _, p := range metadata.Topics[0].Partitions {
			if p.Leader == broker.NodeID {
				r.partitions = append(r.partitions, p.Partition)
			}
		}
		if slices.Sort(r.partitions); len(r.partitions) > 0 {
			routes, led = append(routes, r), led+len(r.partitions)
		}
	}
	if led != t.load.partitions {
		return nil, fmt.Errorf("%d of %d partitions have a leader: %w", led, t.load.partitions, kerr.LeaderNotAvailable)
	}
	return routes, nil
}

func ask(broker string, request kmsg.Request) (kmsg.Response, error) {
	conn, err := harness.Dial(broker)
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	return conn.Do(request)
}

func (t *topic) administer(do func(*kadm.Client) error) error {
	admin, err := kadm.NewOptClient(kgo.SeedBrokers(t.broker))
	if err != nil {
		return err
	}
	defer admin.Close()
	return do(admin)
}

func (t *topic) delete(ctx context.Context) error {
	return t.administer(func(admin *kadm.Client) error {
		_, err := admin.DeleteTopic(ctx, t.name)
		return err
	})
}

func (t *topic) set(ctx context.Context, name, value string) error {
	return t.administer(func(admin *kadm.Client) error {
		replies, err := admin.AlterTopicConfigs(ctx, []kadm.AlterConfig{{Name: name, Value: &value}}, t.name)
		for _, reply := range replies {
			err = errors.Join(err, reply.Err)
		}
		return err
	})
}

// archive has the last segment sealed at once, and returns when every record is in the bucket.
func (t *topic) archive(ctx context.Context) error {
	if err := t.set(ctx, "varve.archive.lag.ms", "1"); err != nil {
		return err
	}
	return t.awaitOffset(ctx, "the uploads", latestTiered, t.load.records()-1)
}

// evict returns when every record is in the bucket and nowhere else.
func (t *topic) evict(ctx context.Context) error {
	if err := t.archive(ctx); err != nil {
		return err
	}
	if err := t.set(ctx, "local.retention.ms", "1"); err != nil {
		return err
	}
	return t.awaitOffset(ctx, "local segments to go", earliestLocal, t.load.records())
}

// awaitOffset waits until ListOffsets gives want for every partition.
func (t *topic) awaitOffset(ctx context.Context, what string, which, want int64) error {
	return await(ctx, what, func() (bool, error) {
		reached, err := t.hasOffset(which, want)
		if err != nil && !kerr.IsRetriable(err) {
			return false, fmt.Errorf("waiting for %s: %w", what, err)
		}
		return reached, nil
	})
}

func (t *topic) hasOffset(which, want int64) (bool, error) {
	routes, err := t.routes()
	if err != nil {
		return false, err
	}
	for _, r := range routes {
		asked := kmsg.ListOffsetsRequestTopic{Topic: t.name}
		for _, index := range r.partitions {
			asked.Partitions = append(asked.Partitions, kmsg.ListOffsetsRequestTopicPartition{Partition: index, CurrentLeaderEpoch: -1, Timestamp: which})
		}
		response, err := ask(r.broker, &kmsg.ListOffsetsRequest{Version: 9, ReplicaID: -1, Topics: []kmsg.ListOffsetsRequestTopic{asked}})
		if err != nil {
			return false, err
		}
		for _, p := range response.(*kmsg.ListOffsetsResponse).Topics[0].Partitions {
			if p.ErrorCode != 0 || p.Offset != want {
				return false, kerr.ErrorForCode(p.ErrorCode)
			}
		}
	}
	return true, nil
}
