package main

import (
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"

	"varve/test/harness"
)

// toolRates is what Kafka's tools reported, in MiB a second, and the broker's CPU seconds for each GiB.
type toolRates struct{ produce, consume, cpu float64 }

// measureWithKafkasTools repeats the large batches with Kafka's own load generators, which check no record's content.
func measureWithKafkasTools(ctx context.Context, l *lab, p *pair) ([]row, error) {
	rates, err := alternate(ctx, l.warmUps()/2, l.rounds, p.varve.underTools(l.load), p.kafka.underTools(l.load))
	if err != nil {
		return nil, err
	}
	return slices.Concat(
		versus("Kafka's tools: produce", mibPerSecond, rates, func(r toolRates) float64 { return r.produce }, target{}),
		versus("Kafka's tools: consume", mibPerSecond, rates, func(r toolRates) float64 { return r.consume }, target{}),
		versus("Kafka's tools: CPU in and out", perGiB, rates, func(r toolRates) float64 { return r.cpu }, target{})), nil
}

func (c *contender) underTools(load *load) func(context.Context) (toolRates, error) {
	return func(ctx context.Context) (rates toolRates, err error) {
		t, err := c.createTopic(ctx, load, nil)
		if err != nil {
			return rates, err
		}
		payload, err := writePayload(c.dir, load)
		if err != nil {
			return rates, err
		}
		records := strconv.FormatInt(load.records(), 10)
		took, err := timed(ctx, c.pids(), func(ctx context.Context) (err error) {
			if rates.produce, err = runTool(ctx, `(?m)^`+records+` records sent, .* \(([\d.]+) MB/sec\).* 99\.9th`, "ProducerPerformance",
				"--bootstrap-server", t.broker, "--topic", t.name, "--num-records", records, "--payload-file", payload, "--throughput", "-1",
				"--command-property", "acks=1", "batch.size=1000000", "linger.ms=5"); err != nil {
				return err
			}
			// The last two columns are the rates after the group has formed.
			rates.consume, err = runTool(ctx, `(?m), `+records+`, .*, ([\d.]+), [\d.]+$`, "ConsumerPerformance",
				"--bootstrap-server", t.broker, "--topic", t.name, "--num-records", records)
			return err
		})
		if err != nil {
			return rates, err
		}
		rates.cpu = took.cpu.Seconds() * gib / float64(load.bytes())
		return rates, c.drop(ctx, t)
	}
}

// writePayload makes a file of one value, since the producer tool is slowed by making up its own.
func writePayload(dir string, load *load) (string, error) {
	path := filepath.Join(dir, "payload.txt")
	return path, os.WriteFile(path, []byte(hex.EncodeToString(load.value(0))[:load.valueBytes]), 0o644)
}

// runTool returns the number that the pattern's group finds in the tool's output.
func runTool(ctx context.Context, pattern, tool string, args ...string) (float64, error) {
	argv, err := harness.JavaWith([]string{"-Xmx512m", "-XX:+UseSerialGC"}, append([]string{"org.apache.kafka.tools." + tool}, args...)...)
	if err != nil {
		return 0, err
	}
	output, err := exec.CommandContext(ctx, argv[0], argv[1:]...).CombinedOutput()
	found := regexp.MustCompile(pattern).FindSubmatch(output)
	if err != nil || found == nil {
		return 0, errors.Join(err, fmt.Errorf("%s gave no rate for all of the records:\n%s", tool, output))
	}
	return strconv.ParseFloat(string(found[1]), 64)
}
