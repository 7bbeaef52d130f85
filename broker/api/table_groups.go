package api

func groupEndpoints() []endpoint { return nil }
