package main

import (
	"github.com/spf13/cobra"

	"varve/metadata/settings"
)

func replayCommand() *cobra.Command {
	return nodeVerb(&cobra.Command{
		Use: "replay", Short: "Serve a bucket to Kafka consumers, read-only",
		Long: "Serve the topics in a bucket to Kafka consumers, and follow it as the cluster uploads more.\nIt only reads the bucket and never contacts the cluster, so any number can run. Its groups' offsets are its own.",
		Example: `  varve replay --store 's3://my-bucket/varve?region=eu-west-1'
  varve replay --store file:///mnt/archive --bind 127.0.0.2 --set varve.cache.bytes=10000000000`,
	}, (*settings.Broker).ForReplay, []shorthand{
		{"store", "varve.store", "the bucket's `URL`"},
		{"data-dir", "varve.data.dir", "`DIR` in whose folder replay the cache and the groups' offsets go (default varve-data)"},
		{"bind", "varve.bind", "the `HOST` that clients and operators connect to (default 127.0.0.1)"},
		{"advertise", "varve.advertise", "the `HOST` that clients are told to use (default: the bind address)"},
		{"insecure", "varve.insecure", "allow binding beyond loopback without authentication, or with passwords in clear"},
	})
}
