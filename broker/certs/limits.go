package certs

import "time"

const (
	// maxFileBytes holds several times all the authorities that an operating system trusts.
	maxFileBytes = 1 << 20
	// pollInterval spaces the readings of the files. A change counts once two readings in a row agree.
	pollInterval = time.Second
)
