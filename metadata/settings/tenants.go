package settings

import (
	"fmt"
	"net/netip"
	"strconv"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"

	"varve/metadata/model"
)

// Tenants holds the limits that keep one client from taking all of a node or a cluster.
type Tenants struct {
	ConnectionsPerIP, ConnectionsPerUser int
	// ConnectionRate and ProducerIDRate are so many a second.
	ConnectionRate, ProducerIDRate int
	Partitions                     model.Ceilings

	connectionsByIP map[string]int
}

// ConnectionsFor returns how many connections an address may have.
func (t *Tenants) ConnectionsFor(address string) int {
	if limit, overridden := t.connectionsByIP[address]; overridden {
		return limit
	}
	return t.ConnectionsPerIP
}

func (t *Tenants) table() []setting {
	const unlimited = "2147483647"
	return []setting{
		{name: "max.connections.per.ip", fallback: unlimited, value: number(&t.ConnectionsPerIP, 0, maxInt), runtime: true,
			doc: "The most client connections from one address."},
		{name: "max.connections.per.ip.overrides", value: countsBy("ADDRESS", &t.connectionsByIP, canonicalAddress), runtime: true,
			doc: "ADDRESS:COUNT,…: other limits for some IP addresses."},
		{name: "varve.max.connections.per.user", fallback: unlimited, value: number(&t.ConnectionsPerUser, 1, maxInt), runtime: true,
			doc: "The most connections of one user to this node. Clients that do not log in are one user."},
		{name: "max.connection.creation.rate", fallback: unlimited, value: number(&t.ConnectionRate, 1, maxInt), runtime: true,
			doc: "The client connections that the node accepts each second. Further ones wait."},
		{name: "varve.max.producer.id.rate", fallback: "1000", value: number(&t.ProducerIDRate, 1, maxInt), runtime: true,
			doc: "How many idempotent or transactional producers one user may start on this node each second. Further ones are throttled."},
		{name: "varve.max.partitions", fallback: strconv.Itoa(model.MaxClusterPartitions), value: number(&t.Partitions.Cluster, 1, model.MaxClusterPartitions),
			runtime: true, clusterWide: true, doc: "The partitions of the cluster beyond which clients can create no more."},
		{name: "varve.max.partitions.per.prefix", value: countsBy("PREFIX", &t.Partitions.ByPrefix, topicPrefix), runtime: true, clusterWide: true,
			doc: "PREFIX:COUNT,…: the most partitions of all topics whose names start so, as for a tenant's prefixed ACL."},
	}
}

func canonicalAddress(text string) (string, error) {
	address, err := netip.ParseAddr(strings.Trim(text, "[]"))
	if err != nil {
		return "", fmt.Errorf("%.80q is not an IP address; names are not looked up", text)
	}
	return address.Unmap().String(), nil
}

func topicPrefix(text string) (string, error) {
	if model.CheckTopicName(text) != nil {
		return "", fmt.Errorf("no topic's name can start with %.80q", text)
	}
	return text, nil
}

// countsBy is a list of KEY:COUNT, whose keys may hold colons.
func countsBy(keyName string, field *map[string]int, canonical func(string) (string, error)) value {
	return custom(kmsg.ConfigTypeString, func(text string) error {
		counts := map[string]int{}
		for _, item := range splitList(text) {
			at := strings.LastIndexByte(item, ':')
			count, err := strconv.ParseUint(strings.TrimSpace(item[at+1:]), 10, 31)
			if at < 0 || err != nil {
				return fmt.Errorf("write %s:COUNT in place of %.80q", keyName, item)
			}
			key, err := canonical(strings.TrimSpace(item[:at]))
			if err != nil {
				return err
			}
			if _, repeated := counts[key]; repeated {
				return fmt.Errorf("%s is listed twice", key)
			}
			counts[key] = int(count)
		}
		*field = counts
		return nil
	})
}
