package api

func groupEndpoints() []endpoint {
	return []endpoint{
		row(0, 6, controlFrameBytes, (*Server).findCoordinator),
		row(0, 9, listFrameBytes, (*Server).joinGroup),
		row(0, 5, listFrameBytes, (*Server).syncGroup),
		row(0, 4, controlFrameBytes, (*Server).heartbeat),
		row(0, 5, listFrameBytes, (*Server).leaveGroup),
		row(2, 10, listFrameBytes, (*Server).offsetCommit),
		row(1, 10, listFrameBytes, (*Server).offsetFetch),
		row(0, 6, controlFrameBytes, (*Server).describeGroups),
		row(0, 5, controlFrameBytes, (*Server).listGroups),
		row(0, 3, controlFrameBytes, (*Server).deleteGroups),
		row(0, 0, listFrameBytes, (*Server).offsetDelete),
	}
}
