package api

func adminEndpoints() []endpoint { return nil }
