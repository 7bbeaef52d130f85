package acl

import "github.com/twmb/franz-go/pkg/kmsg"

const (
	// Wildcard is the literal name that covers every resource of its type, and the host that stands for all.
	Wildcard = "*"
	// ClusterName is the name of the one resource of the type Cluster.
	ClusterName = "kafka-cluster"

	everyone = "User:*"
)

// Resource is what an operation is performed on. It need not exist.
type Resource struct {
	Type kmsg.ACLResourceType
	Name string
}

// Cluster returns the cluster as a resource.
func Cluster() Resource { return Resource{kmsg.ACLResourceTypeCluster, ClusterName} }

// Topic returns a topic as a resource.
func Topic(name string) Resource { return Resource{kmsg.ACLResourceTypeTopic, name} }

// Group returns a consumer group as a resource.
func Group(id string) Resource { return Resource{kmsg.ACLResourceTypeGroup, id} }

// operations has the bit 1<<o for each operation o.
type operations uint32

const allOperations = ^operations(0)

func (set operations) has(operation kmsg.ACLOperation) bool { return set>>uint8(operation)&1 != 0 }

func namedBy(operation kmsg.ACLOperation) operations {
	if operation == kmsg.ACLOperationAll {
		return allOperations
	}
	return 1 << uint8(operation)
}

// allowedBy adds what a permission implies. A denial implies nothing.
func allowedBy(operation kmsg.ACLOperation) operations {
	switch operation {
	case kmsg.ACLOperationRead, kmsg.ACLOperationWrite, kmsg.ACLOperationDelete, kmsg.ACLOperationAlter:
		return namedBy(operation) | 1<<kmsg.ACLOperationDescribe
	case kmsg.ACLOperationAlterConfigs:
		return namedBy(operation) | 1<<kmsg.ACLOperationDescribeConfigs
	default:
		return namedBy(operation)
	}
}

// Applies reports whether an operation means anything on a type of resource.
func Applies(operation kmsg.ACLOperation, kind kmsg.ACLResourceType) bool {
	return applicable(kind)&namedBy(operation) != 0
}

// applicable is the operations on a topic, a group, a transactional id or the cluster.
func applicable(kind kmsg.ACLResourceType) operations {
	const (
		common = 1<<kmsg.ACLOperationDescribe | 1<<kmsg.ACLOperationDescribeConfigs | 1<<kmsg.ACLOperationAlterConfigs
		use    = 1<<kmsg.ACLOperationRead | 1<<kmsg.ACLOperationDelete
		shape  = 1<<kmsg.ACLOperationCreate | 1<<kmsg.ACLOperationAlter
	)
	switch kind {
	case kmsg.ACLResourceTypeTopic:
		return common | use | shape | 1<<kmsg.ACLOperationWrite
	case kmsg.ACLResourceTypeGroup:
		return common | use
	case kmsg.ACLResourceTypeTransactionalId:
		return 1<<kmsg.ACLOperationWrite | 1<<kmsg.ACLOperationDescribe
	default:
		return common | shape | 1<<kmsg.ACLOperationClusterAction | 1<<kmsg.ACLOperationIdempotentWrite
	}
}
