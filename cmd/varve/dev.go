package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"varve/broker"
	"varve/metadata/settings"
	"varve/objectstore/storeurl"
)

const (
	devHost = "127.0.0.1"
	// maxDevNodes is plenty for one machine, and maxDevVoters is the usual size of a raft group.
	maxDevNodes  = 9
	maxDevVoters = 3
)

type dev struct {
	nodes, port int
	assignments []string
}

func devCommand() *cobra.Command {
	var d dev
	cmd := &cobra.Command{
		Use: "dev", Short: "Run a throwaway cluster on this machine", Args: arguments(0, 0),
		Long:    "Run a throwaway cluster in one process, until Ctrl-C. Its data and its bucket are in a temporary folder,\nwhich is deleted when it stops.",
		Example: "  varve dev\n  varve dev --nodes 3 --set log.segment.bytes=1048576",
		RunE:    func(cmd *cobra.Command, _ []string) error { return d.run(cmd) },
	}
	cmd.Flags().IntVar(&d.nodes, "nodes", 1, "the `NUMBER` of nodes")
	cmd.Flags().IntVar(&d.port, "port", 9092, "the first node's Kafka `PORT`, which the others follow; 0 takes free ones")
	cmd.Flags().StringArrayVar(&d.assignments, "set", nil, "a setting for every node, as `KEY=VALUE`; repeatable")
	return cmd
}

func (d *dev) run(cmd *cobra.Command) error {
	if d.nodes < 1 || d.nodes > maxDevNodes {
		return fmt.Errorf("--nodes must be between 1 and %d", maxDevNodes)
	}
	dir, err := os.MkdirTemp("", "varve-dev-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	ctx := untilSignal(cmd.Context(), func() { os.RemoveAll(dir) })
	configs, err := d.configure(cmd, dir)
	if err != nil {
		return err
	}
	nodes, err := startAll(ctx, cmd, configs)
	if err == nil {
		err = writePage(cmd.OutOrStdout(), func(p page) { writeDevCluster(p, dir, configs) })
	}
	if err == nil {
		err = awaitFailure(ctx, nodes)
	}
	if ctx.Err() != nil && errors.Is(err, context.Canceled) {
		err = nil
	}
	var closing errgroup.Group
	for _, node := range nodes {
		if node != nil {
			closing.Go(node.Close)
		}
	}
	return errors.Join(err, closing.Wait())
}

// configure tells the nodes apart by port, since macOS has only one loopback address.
func (d *dev) configure(cmd *cobra.Command, dir string) ([]*settings.Broker, error) {
	kinds := []string{"peer.raft", "peer.metadata", "peer.replication", "view", "http", "kafka"}
	ports, err := freePorts(d.nodes * len(kinds))
	if err != nil {
		return nil, err
	}
	var voters []string
	for i := range min(d.nodes, maxDevVoters) {
		voters = append(voters, fmt.Sprintf("%d=%s", i+1, joinHostPort(devHost, ports[i*len(kinds)])))
	}
	var configs []*settings.Broker
	for i := range d.nodes {
		own := []string{
			fmt.Sprint("node.id=", i+1), "varve.bind=" + devHost, "varve.voters=" + strings.Join(voters, ","),
			"varve.data.dir=" + filepath.Join(dir, fmt.Sprint("node", i+1)), "varve.store=" + storeurl.ForFolder(filepath.Join(dir, "bucket")),
		}
		for k, kind := range kinds {
			own = append(own, fmt.Sprintf("varve.%s.port=%d", kind, ports[i*len(kinds)+k]))
		}
		if d.port != 0 {
			own = append(own, fmt.Sprint("varve.kafka.port=", d.port+i))
		}
		// Nothing outlives the nodes, so there is nobody to hand over to.
		quick := []string{"varve.log.level=warn", "controlled.shutdown.enable=false", "group.initial.rebalance.delay.ms=0"}
		config, warnings, err := settings.Load(settings.Sources{Flags: slices.Concat(quick, own, d.assignments)})
		if err != nil {
			return nil, err
		}
		if i == 0 && len(warnings) > 0 {
			fmt.Fprintln(cmd.ErrOrStderr(), "varve:", oneLine(strings.Join(warnings, "\n")))
		}
		configs = append(configs, config)
	}
	return configs, nil
}

func freePorts(n int) ([]int, error) {
	ports := make([]int, n)
	for i := range ports {
		listener, err := net.Listen("tcp", joinHostPort(devHost, 0))
		if err != nil {
			return nil, err
		}
		defer listener.Close() // held until all are chosen, so that they differ
		ports[i] = listener.Addr().(*net.TCPAddr).Port
	}
	return ports, nil
}

// startAll starts the nodes together, since each waits for a quorum. Those that did not start are nil.
func startAll(ctx context.Context, cmd *cobra.Command, configs []*settings.Broker) ([]*broker.Node, error) {
	nodes := make([]*broker.Node, len(configs))
	starting, ctx := errgroup.WithContext(ctx)
	for i, config := range configs {
		log := slog.New(slog.NewTextHandler(cmd.ErrOrStderr(), &slog.HandlerOptions{Level: config.LogLevel})).With("node", config.NodeID)
		starting.Go(func() (err error) {
			nodes[i], err = broker.Start(ctx, config, log)
			return err
		})
	}
	return nodes, starting.Wait()
}

func awaitFailure(ctx context.Context, nodes []*broker.Node) error {
	watching, ctx := errgroup.WithContext(ctx)
	for _, node := range nodes {
		watching.Go(func() error {
			select {
			case <-ctx.Done():
				return nil
			case err := <-node.Failed():
				return err
			}
		})
	}
	return watching.Wait()
}

func writeDevCluster(p page, dir string, configs []*settings.Broker) {
	p.row("NODE", "KAFKA", "HTTP", "ETCD VIEW")
	for _, c := range configs {
		p.row(c.NodeID, c.Listeners[0].Address(), "http://"+c.HTTP.Address(), c.View.Address())
	}
	p.line("")
	p.line("Ready. Ctrl-C stops the cluster and deletes %s.", dir)
}
