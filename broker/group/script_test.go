package group

import (
	"flag"
	"testing"

	"varve/broker/shard/shardtest"
)

var update = flag.Bool("update", false, "rewrite the transcripts in testdata")

func TestScripts(t *testing.T) {
	shardtest.RunScripts(t, *update, func(t *testing.T) func(string) []string {
		w := newWorld(t)
		return func(line string) []string {
			defer w.checkStructure()
			return w.run(line)
		}
	})
}
