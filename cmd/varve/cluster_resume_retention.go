package main

import (
	"slices"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kmsg"

	"varve/metadata/model"
)

type resumedRetention struct {
	WasPaused bool `json:"was_paused"`
	DryRun    bool `json:"dry_run"`
}

func clusterResumeRetentionCommand() *cobra.Command {
	var c caution
	cmd := clientVerb(&cobra.Command{
		Use: "resume-retention", Short: "Let a restored cluster expire and delete data again", Args: arguments(0, 0),
		Long: "A restore pauses retention, compaction in the bucket and every deletion from it. Check each topic's retention\n" +
			"first: whatever is older goes as soon as this is run.",
		Example: "  varve cluster resume-retention",
	}, func(s *session, _ []string) error {
		if _, err := s.moving(); err != nil {
			return err
		}
		paused, err := s.retentionPaused()
		if err != nil {
			return err
		}
		if !paused {
			return s.print(resumedRetention{false, c.dryRun}, func(p page) { p.line("Retention is not paused.") })
		}
		if err := c.confirm(s.cmd, "let the cluster delete every record that is past its topic's retention"); err != nil {
			return err
		}
		reply, err := ask[*kmsg.IncrementalAlterConfigsResponse](s, &kmsg.IncrementalAlterConfigsRequest{
			ValidateOnly: c.dryRun,
			Resources: []kmsg.IncrementalAlterConfigsRequestResource{{
				ResourceType: kmsg.ConfigResourceTypeBroker,
				Configs:      []kmsg.IncrementalAlterConfigsRequestResourceConfig{{Name: model.RetentionPausedSetting, Op: kmsg.IncrementalAlterConfigOpDelete}},
			}},
		})
		if err != nil {
			return err
		}
		for _, resource := range reply.Resources {
			if err := codeRefusal(resource.ErrorCode, resource.ErrorMessage); err != nil {
				return err
			}
		}
		return s.print(resumedRetention{true, c.dryRun}, func(p page) { p.line("%s retention.", c.tense("Resumed", "Would resume")) })
	})
	c.addFlags(cmd)
	return cmd
}

func (s *session) retentionPaused() (paused bool, err error) {
	reply, err := ask[*kmsg.DescribeConfigsResponse](s, &kmsg.DescribeConfigsRequest{
		Resources: []kmsg.DescribeConfigsRequestResource{{ResourceType: kmsg.ConfigResourceTypeBroker}},
	})
	if err != nil {
		return false, err
	}
	for _, resource := range reply.Resources {
		err = codeRefusal(resource.ErrorCode, resource.ErrorMessage)
		paused = slices.ContainsFunc(resource.Configs, func(c kmsg.DescribeConfigsResponseResourceConfig) bool {
			return c.Name == model.RetentionPausedSetting && c.Value != nil && *c.Value == "true"
		})
	}
	return paused, err
}
