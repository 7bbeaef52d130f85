package s3

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	sdk "github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"varve/objectstore"
	"varve/objectstore/remote"
	"varve/objectstore/s3/s3test"
	"varve/objectstore/storetest"
)

// openOn opens the server's bucket with retries that hardly wait.
func openOn(t *testing.T, server *s3test.Server, prefix string, stall time.Duration) *Store {
	cfg := Config{Bucket: s3test.Bucket, Prefix: prefix, Endpoint: server.Endpoint(), PathStyle: true}
	store, err := open(t.Context(), cfg, remote.Patience{Stall: stall, Backoff: time.Millisecond})
	require.NoError(t, err)
	return store
}

func start(t *testing.T) (*s3test.Server, *Store) {
	server := s3test.StartFor(t)
	return server, openOn(t, server, "", remote.UsualPatience().Stall)
}

func reply(status int, body string) s3test.Interceptor {
	return func(w http.ResponseWriter, r *http.Request) bool {
		_, _ = io.Copy(io.Discard, r.Body)
		w.WriteHeader(status)
		_, _ = io.WriteString(w, body)
		return true
	}
}

func refuse(status int, code string) s3test.Interceptor {
	return reply(status, "<Error><Code>"+code+"</Code><Message>no</Message></Error>")
}

func TestConformance(t *testing.T) {
	storetest.Run(t, func(t *testing.T) objectstore.Store {
		server, whole := start(t)
		for _, neighbour := range []string{"our/prefix-not", "our/prefix0/a"} {
			storetest.Put(t, whole, neighbour, nil)
		}
		return openOn(t, server, "our/prefix", remote.UsualPatience().Stall)
	})
}

func TestTheLeanServerConformsAndCountsByKind(t *testing.T) {
	s3test.StartFor(t) // for its credentials
	startLean := func(t *testing.T) (*s3test.Server, *Store) {
		server, err := s3test.StartLean()
		require.NoError(t, err)
		t.Cleanup(server.Close)
		return server, openOn(t, server, "", remote.UsualPatience().Stall)
	}
	storetest.Run(t, func(t *testing.T) objectstore.Store {
		_, store := startLean(t)
		return store
	})
	server, store := startLean(t)
	require.ErrorContains(t, store.Put(t.Context(), "a", new(storetest.ChangingBody), 100), "BadDigest")
	storetest.Put(t, store, "a", make([]byte, remote.PartsAbove+1))
	require.NoError(t, store.Delete(t.Context(), "a"))
	require.Equal(t, [s3test.Kinds]int{s3test.Put: 1, s3test.Part: 3, s3test.Multipart: 2, s3test.Delete: 1}, server.Counts().ByKind)
}

func TestRefusalsAreExplained(t *testing.T) {
	server, store := start(t)
	storetest.Put(t, store, "a", []byte("x"))
	for _, c := range []struct {
		status       int
		code, advice string
	}{
		{403, "InvalidObjectState", "restore it"},
		{403, "AccessDenied", "grant s3:GetObject, and s3:ListBucket"},
		{403, "InvalidAccessKeyId", "check AWS_ACCESS_KEY_ID"},
		{404, "NoSuchBucket", `bucket "varve" does not exist`},
		{301, "PermanentRedirect", "set region="},
		{404, "", "404"},
	} {
		server.SetInterceptor(refuse(c.status, c.code))
		_, err := store.Get(t.Context(), "a", 0, 1)
		require.ErrorContains(t, err, c.advice)
		require.ErrorContains(t, err, `get "a"`)
		require.NotErrorIs(t, err, objectstore.ErrNotFound)
		if c.code == "InvalidObjectState" {
			require.ErrorIs(t, err, objectstore.ErrFrozen)
		}
	}
}

func TestMissingCredentialsAreExplained(t *testing.T) {
	server := s3test.StartFor(t)
	for _, name := range []string{
		"AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_WEB_IDENTITY_TOKEN_FILE",
		"AWS_CONTAINER_CREDENTIALS_RELATIVE_URI", "AWS_CONTAINER_CREDENTIALS_FULL_URI",
	} {
		t.Setenv(name, "")
	}
	t.Setenv("AWS_EC2_METADATA_SERVICE_ENDPOINT", server.Endpoint())
	require.ErrorContains(t, openOn(t, server, "", remote.UsualPatience().Stall).Create(t.Context(), "a", nil), "no credentials: set")
}

func TestPassingFailuresAreRetriedAndLastingOnesEnd(t *testing.T) {
	server, store := start(t)
	for code, status := range map[string]int{"SlowDown": 503, "InternalError": 500, "ConditionalRequestConflict": 409, "AccessDenied": 403} {
		var attempts atomic.Int32
		server.SetInterceptor(func(w http.ResponseWriter, r *http.Request) bool {
			return attempts.Add(1) < remote.MaxAttempts && refuse(status, code)(w, r)
		})
		require.NoError(t, store.Create(t.Context(), code, []byte(code)))
		storetest.RequireContent(t, store, code, []byte(code))
	}
	server.SetOutage(s3test.Refuse)
	require.ErrorContains(t, store.Create(t.Context(), "a", nil), "exceeded maximum number of attempts")
	server.SetOutage(s3test.Up)
	require.NoError(t, store.Create(t.Context(), "a", nil))
}

func TestStallsEnd(t *testing.T) {
	server := s3test.StartFor(t)
	store := openOn(t, server, "", 50*time.Millisecond)
	server.SetInterceptor(func(w http.ResponseWriter, r *http.Request) bool {
		w.Header().Set("Content-Length", "100")
		_ = http.NewResponseController(w).Flush()
		<-r.Context().Done()
		return true
	})
	_, err := storetest.Read(t, store, "a", 0, objectstore.ToEnd)
	require.ErrorContains(t, err, "timeout")

	server.SetOutage(s3test.Hang)
	require.ErrorContains(t, store.Create(t.Context(), "a", nil), "exceeded maximum number of attempts")
}

func TestRepliesThatWouldMisleadAreErrors(t *testing.T) {
	server, store := start(t)

	server.SetInterceptor(reply(200, "the whole object, though a range was asked for"))
	_, err := storetest.Read(t, store, "a", 4, 5)
	require.ErrorContains(t, err, "answered a read from byte 4")

	server.SetInterceptor(func(w http.ResponseWriter, r *http.Request) bool {
		w.Header().Set("Content-Range", "bytes 4-5/100")
		return reply(206, "45")(w, r)
	})
	_, err = storetest.Read(t, store, "a", 4, 5)
	require.ErrorIs(t, err, io.ErrUnexpectedEOF)

	for listing, complaint := range map[string]string{
		"<Contents><Key>b</Key></Contents><Contents><Key>a</Key></Contents>": "byte order",
		"<IsTruncated>true</IsTruncated>":                                    "no way to go on",
	} {
		server.SetInterceptor(reply(200, "<ListBucketResult>"+listing+"</ListBucketResult>"))
		_, err = storetest.List(t, store, "", "")
		require.ErrorContains(t, err, complaint)
	}

	server.SetInterceptor(reply(200, "<DeleteResult><Error><Key>b</Key><Code>AccessDenied</Code></Error></DeleteResult>"))
	require.ErrorContains(t, store.Delete(t.Context(), "a", "b"), `delete "b": access to bucket "varve" is denied: grant s3:DeleteObject`)
}

func TestBatchDeleteSendsOnlyContentMD5(t *testing.T) {
	server, store := start(t)
	headers := make(chan http.Header, 1)
	server.SetInterceptor(func(_ http.ResponseWriter, r *http.Request) bool {
		headers <- r.Header.Clone()
		return false
	})
	require.NoError(t, store.Delete(t.Context(), "a"))
	sent := <-headers
	require.NotEmpty(t, sent.Get("Content-MD5"))
	require.NotContains(t, fmt.Sprint(sent), "Checksum")
}

func TestAFailedUploadIsAborted(t *testing.T) {
	data := make([]byte, remote.PartsAbove+1)
	for _, failure := range []string{"part", "completion", "cancel"} {
		t.Run(failure, func(t *testing.T) {
			server, store := start(t)
			ctx, cancel := context.WithCancel(t.Context())
			defer cancel()
			server.SetInterceptor(func(w http.ResponseWriter, r *http.Request) bool {
				query := r.URL.Query()
				switch {
				case failure == "cancel" && query.Has("partNumber"):
					cancel()
				case failure == "part" && query.Get("partNumber") == "3":
					return refuse(403, "AccessDenied")(w, r)
				case failure == "completion" && r.Method == http.MethodPost && query.Has("uploadId"):
					return refuse(200, "InternalError")(w, r)
				}
				return false
			})
			require.Error(t, store.Put(ctx, "a", bytes.NewReader(data), int64(len(data))))
			open, err := store.client.ListMultipartUploads(t.Context(), &sdk.ListMultipartUploadsInput{Bucket: &store.bucket})
			require.NoError(t, err)
			require.Empty(t, open.Uploads)
			storetest.RequireNames(t, store)
		})
	}
}

func TestParallelReadsKeepTheirConnections(t *testing.T) {
	const readers, rounds, length = 100, 3, 10_000
	server, store := start(t)
	storetest.Put(t, store, "a", storetest.Content(readers*length))
	server.ResetCounts()
	for range rounds {
		var arrived sync.WaitGroup
		arrived.Add(readers)
		server.SetInterceptor(func(http.ResponseWriter, *http.Request) bool {
			arrived.Done()
			arrived.Wait()
			return false
		})
		var group errgroup.Group
		for i := range int64(readers) {
			group.Go(func() error {
				body, err := store.Get(t.Context(), "a", i*length, length)
				if err != nil {
					return err
				}
				defer body.Close()
				_, err = io.ReadFull(body, make([]byte, length))
				return err
			})
		}
		require.NoError(t, group.Wait())
	}
	counts := server.Counts()
	require.Less(t, counts.Connections, 2*readers)
	require.Equal(t, readers*rounds, counts.Gets)
	require.EqualValues(t, readers*rounds*length, counts.BytesDownloaded)
	require.Equal(t, rounds, server.Downloads()[s3test.Range{Name: "a", Pos: 7 * length, Length: length}])
}

func TestLargeObjectsGetTheStorageClassAndAllGetTheKey(t *testing.T) {
	server := s3test.StartFor(t)
	store, err := Open(t.Context(), Config{Bucket: s3test.Bucket, Endpoint: server.Endpoint(), PathStyle: true,
		StorageClass: "GLACIER_IR", KMSKey: "alias/events"})
	require.NoError(t, err)
	for size, class := range map[int]string{100: "", 1 << 20: "GLACIER_IR", remote.PartsAbove + 1: "GLACIER_IR"} {
		headers := make(chan http.Header, 10)
		server.SetInterceptor(func(_ http.ResponseWriter, r *http.Request) bool {
			headers <- r.Header.Clone()
			return false
		})
		storetest.Put(t, store, fmt.Sprint(size), make([]byte, size))
		first := <-headers
		require.Equal(t, class, first.Get("X-Amz-Storage-Class"))
		require.Equal(t, "aws:kms", first.Get("X-Amz-Server-Side-Encryption"))
		require.Equal(t, "alias/events", first.Get("X-Amz-Server-Side-Encryption-Aws-Kms-Key-Id"))
	}
}
