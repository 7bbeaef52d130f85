package api

func adminEndpoints() []endpoint {
	return []endpoint{
		row(0, 13, listFrameBytes, (*Server).describeMetadata),
		row(0, 0, listFrameBytes, (*Server).describeTopicPartitions),
		row(2, 7, listFrameBytes, (*Server).createTopics),
		row(1, 6, controlFrameBytes, (*Server).deleteTopics),
		row(0, 3, controlFrameBytes, (*Server).createPartitions),
		row(1, 4, listFrameBytes, (*Server).describeConfigs),
		row(0, 2, listFrameBytes, (*Server).alterConfigs),
		row(0, 1, listFrameBytes, (*Server).incrementalAlterConfigs),
		row(0, 2, controlFrameBytes, (*Server).describeCluster),
		row(1, 5, listFrameBytes, (*Server).describeLogDirs),
		row(0, 2, listFrameBytes, (*Server).electLeaders),
		row(0, 1, listFrameBytes, (*Server).alterPartitionReassignments),
		row(0, 0, listFrameBytes, (*Server).listPartitionReassignments),
		row(0, 0, controlFrameBytes, (*Server).unregisterBroker),
		row(0, 2, controlFrameBytes, (*Server).describeQuorum),
		row(0, 1, controlFrameBytes, (*Server).addRaftVoter),
		row(0, 0, controlFrameBytes, (*Server).removeRaftVoter),
	}
}
