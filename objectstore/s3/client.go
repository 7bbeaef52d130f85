package s3

import (
	"math/rand/v2"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/ratelimit"
	"github.com/aws/aws-sdk-go-v2/aws/retry"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	sdk "github.com/aws/aws-sdk-go-v2/service/s3"

	"varve/objectstore/remote"
)

// newHTTPClient builds on the SDK's client, which carries the proxy and the CA bundle that the user configured.
func newHTTPClient(configured aws.HTTPClient, patience remote.Patience) aws.HTTPClient {
	base, ok := configured.(*awshttp.BuildableClient)
	if !ok {
		base = awshttp.NewBuildableClient()
	}
	return base.WithTransportOptions(patience.Tune).Freeze()
}

func newRetryer(backoff time.Duration) aws.Retryer {
	standard := retry.NewStandard(func(o *retry.StandardOptions) {
		o.MaxAttempts = remote.MaxAttempts
		// The SDK's retry quota would be spent by an outage, and then fail calls that one retry would have saved.
		o.RateLimiter = ratelimit.None
		o.Backoff = retry.BackoffDelayerFunc(func(attempt int, _ error) (time.Duration, error) {
			ceiling := backoff << min(max(attempt-1, 0), remote.MaxAttempts)
			return ceiling/2 + rand.N(ceiling/2), nil
		})
	})
	// Racing conditional writes get this code, and the next attempt learns who won.
	return retry.AddWithErrorCodes(standard, "ConditionalRequestConflict")
}

// retryDenials is for the request that makes an object appear. MinIO denies it if a delete removes its folder meanwhile.
func retryDenials(o *sdk.Options) { o.Retryer = retry.AddWithErrorCodes(o.Retryer, "AccessDenied") }
