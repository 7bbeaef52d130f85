package certs

import "time"

const (
	// maxFileBytes holds several times all the authorities that an operating system trusts.
	maxFileBytes = 1 << 20
	// maxChain holds a certificate, three intermediates and the root. Each further one multiplies the signatures to check.
	maxChain = 5
	// A client's chain that was refused is not checked again for up to refusalMemory, or until maxRefusals others have been.
	refusalMemory = 10 * time.Second
	maxRefusals   = 4096
	// pollInterval spaces the readings of the files. A change counts once two readings in a row agree.
	pollInterval = time.Second
)
