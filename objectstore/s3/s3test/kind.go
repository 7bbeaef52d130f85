package s3test

import "net/http"

// Kind is a line of a bucket's bill.
type Kind int

// The kinds of request.
const (
	Put Kind = iota
	// Part is one part of a multipart upload, and Multipart the request that begins or completes it.
	Part
	Multipart
	Get
	List
	Head
	// Delete removes any number of objects, or abandons an upload.
	Delete

	// Kinds is the number of kinds.
	Kinds
)

func (k Kind) String() string {
	return [...]string{"PUT", "part", "multipart begin or end", "GET", "LIST", "HEAD", "DELETE"}[k]
}

func kindOf(r *http.Request) Kind {
	switch query := r.URL.Query(); {
	case objectRead(r) != "":
		return Get
	case r.Method == http.MethodGet:
		return List
	case r.Method == http.MethodHead:
		return Head
	case r.Method == http.MethodDelete || query.Has("delete"):
		return Delete
	case r.Method == http.MethodPost:
		return Multipart
	case query.Has("partNumber"):
		return Part
	}
	return Put
}
