package sim

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"strings"

	"varve/metadata/model"
	"varve/wire/segment"
)

// say adds a line to the timeline.
func (w *world) say(actor, format string, args ...any) {
	if w.successor != nil && actor != "sim" && actor != "check" {
		actor = "old " + actor
	}
	if w.Timeline != nil {
		fmt.Fprintf(w.Timeline, "%8.3f  %-6s  %s\n", w.now.Seconds(), actor, fmt.Sprintf(format, args...))
	}
}

func (p *process) say(format string, args ...any) {
	if !p.dead {
		p.w.say(p.node.name, format, args...)
	}
}

// logHandler puts what the product logs on the timeline.
type logHandler struct {
	process *process
	attrs   []slog.Attr
}

func (h logHandler) Enabled(context.Context, slog.Level) bool { return h.process.w.Timeline != nil }
func (h logHandler) WithGroup(string) slog.Handler            { return h }

func (h logHandler) WithAttrs(attrs []slog.Attr) slog.Handler {
	return logHandler{h.process, slices.Concat(h.attrs, attrs)}
}

func (h logHandler) Handle(_ context.Context, r slog.Record) error {
	r.AddAttrs(h.attrs...)
	var line strings.Builder
	r.Attrs(func(a slog.Attr) bool {
		fmt.Fprint(&line, " ", a)
		return true
	})
	h.process.say("logs: %s:%s", r.Message, strings.ReplaceAll(line.String(), "\n", "; "))
	return nil
}

// shownPartition and shownPointer are formatted only if there is a timeline.
type (
	shownPartition struct{ *model.Partition }
	shownPointer   struct{ *segment.Pointer }
)

func (p shownPartition) String() string {
	var line strings.Builder
	fmt.Fprintf(&line, "epoch=%d leader=%d replicas=%v isr=%v min=%d", p.LeaderEpoch, p.Leader, p.Replicas, p.ISR, p.MinISR)
	optional := func(name string, set bool, value any) {
		if set {
			fmt.Fprintf(&line, " %s=%v", name, value)
		}
	}
	optional("elr", len(p.ELR) > 0, p.ELR)
	optional("last-known", len(p.LastKnown) > 0, p.LastKnown)
	optional("adding", len(p.Adding) > 0, p.Adding)
	optional("removing", len(p.Removing) > 0, p.Removing)
	optional("offline", len(p.Offline) > 0, p.Offline)
	optional("delete-before", p.DeleteBefore > 0, p.DeleteBefore)
	for _, r := range p.Reports {
		fmt.Fprintf(&line, " (n%d reports epoch %d, end %d)", r.Node, r.LastEpoch, r.End)
	}
	if p.Risk != nil && p.Risk.LeaderEpoch == p.LeaderEpoch {
		fmt.Fprintf(&line, " risk=%s", p.Risk.Reason)
	}
	return line.String()
}

func (p shownPointer) String() string {
	return fmt.Sprintf("[%d, %d) root=%s recorded=%t garbage=%d cleaned=%d active=%d", p.Start, p.End, p.Root, p.Recorded, p.Garbage, p.CleanedTo, p.Active)
}
