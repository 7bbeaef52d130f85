package broker

import (
	"context"
	"slices"

	"go.opentelemetry.io/otel/metric"

	"varve/metadata/model"
	"varve/metadata/settings"
)

// compareDefaults warns of each default for topics on which this node and another differ. Such a topic would behave
// one way or the other as its leader, or the controller, moves.
func (n *Node) compareDefaults() error {
	var known []settings.Disagreement
	n.metadata.Follow(func(image *model.Image, change model.Change) {
		if !change.Full && !change.Brokers && !change.Configs {
			return
		}
		found := settings.Disagreements(image, n.settings.NodeID)
		for _, d := range found {
			if !slices.Contains(known, d) {
				n.logger.Warn("nodes disagree on a default for topics; give them the same value, or set it for the cluster at run time",
					"setting", d.Name, "here", d.Ours, "other_node", d.Node, "there", d.Theirs)
			}
		}
		known = found
	})
	_, err := n.meter.Int64ObservableGauge("varve.settings.disagreements",
		metric.WithDescription("Defaults for topics that differ between this node and a live one, counted for each such node."),
		metric.WithInt64Callback(func(_ context.Context, o metric.Int64Observer) error {
			o.Observe(int64(len(settings.Disagreements(n.metadata.Image(), n.settings.NodeID))))
			return nil
		}))
	return err
}
