package main

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"varve/objectstore"
	"varve/objectstore/s3/s3test"
	"varve/tiering/layout"
)

// getAll downloads every segment object and discards it, as fast as so many connections can. It knows the names and
// sizes beforehand and keeps no order: each connection takes an equal stretch, with one GET for each object in that.
func getAll(ctx context.Context, bucket *s3test.Server, connections int) error {
	objects, err := bucket.Objects()
	if err != nil {
		return err
	}
	objects = slices.DeleteFunc(objects, func(o objectstore.Object) bool { return !strings.HasPrefix(o.Name, string(layout.Segments)+"/") })
	var total int64
	for _, o := range objects {
		total += o.Size
	}
	client := &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: connections}}
	defer client.CloseIdleConnections()
	var stretches []func(context.Context) error
	for i := range int64(connections) {
		stretches = append(stretches, func(ctx context.Context) error {
			from, until := total*i/int64(connections), total*(i+1)/int64(connections)
			for _, o := range objects {
				if first, end := max(from, 0), min(until, o.Size); first < end {
					path := url.URL{Path: "/" + s3test.Bucket + "/" + o.Name}
					if err := getRange(ctx, client, bucket.Endpoint()+path.EscapedPath(), first, end); err != nil {
						return err
					}
				}
				from, until = from-o.Size, until-o.Size
			}
			return nil
		})
	}
	return together(ctx, stretches...)
}

func getRange(ctx context.Context, client *http.Client, address string, first, end int64) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return err
	}
	request.Header.Set("Range", fmt.Sprintf("bytes=%d-%d", first, end-1))
	response, err := client.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	// The wrapper hides io.Discard's own way of reading, which takes 8 KiB at a time.
	got, err := io.CopyBuffer(struct{ io.Writer }{io.Discard}, response.Body, make([]byte, 256<<10))
	if err == nil && got != end-first {
		err = fmt.Errorf("%s gave %d bytes of %d: %s", address, got, end-first, response.Status)
	}
	return err
}
