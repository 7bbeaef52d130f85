package main

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
)

// sendfileResult matches a call that sent something, also one that strace split around another thread's.
var sendfileResult = regexp.MustCompile(`(?m)sendfile.* = (\d+)$`)

// measureSendfile finds under strace how many of the bytes that a consumer gets left by sendfile.
func measureSendfile(ctx context.Context, l *lab) ([]row, error) {
	strace, found := exec.LookPath("strace")
	if found != nil {
		return []row{{name: "sent by sendfile (needs strace)"}}, nil //nolint:nilerr // The row says what is missing.
	}
	dir, err := l.newFolder()
	if err != nil {
		return nil, err
	}
	trace := filepath.Join(dir, "trace")
	node, _, err := l.startTieredNode(strace, "-D", "-f", "--seccomp-bpf", "-e", "trace=sendfile", "-e", "signal=none", "-o", trace)
	if err != nil {
		return nil, err
	}
	topic, err := createTopic(ctx, node.Broker(), newLoad(min(l.load.bytes(), 64*mib)), nil)
	if err != nil {
		return nil, err
	}
	var rows []row
	for _, tier := range []struct {
		name    string
		prepare func(context.Context) error
	}{{"hot", topic.produce}, {"cold", topic.evict}} {
		if err := tier.prepare(ctx); err != nil {
			return nil, err
		}
		before, err := sentBySendfile(trace)
		if err != nil {
			return nil, err
		}
		if err := topic.consume(ctx); err != nil {
			return nil, err
		}
		if _, err := settledCPU(ctx, node.PID()); err != nil {
			return nil, err
		}
		after, err := sentBySendfile(trace)
		if err != nil {
			return nil, err
		}
		share := 100 * float64(after-before) / float64(topic.load.bytes())
		rows = append(rows, row{tier.name + " bytes sent by sendfile", "%", samples{share}, atLeast(99)})
	}
	return rows, nil
}

func sentBySendfile(trace string) (total int64, err error) {
	text, err := os.ReadFile(trace)
	for _, match := range sendfileResult.FindAllSubmatch(text, -1) {
		sent, _ := strconv.ParseInt(string(match[1]), 10, 64)
		total += sent
	}
	return total, err
}
