package main

import "github.com/spf13/cobra"

type listedGroup struct {
	Name        string `json:"name"`
	Type        string `json:"type"`
	State       string `json:"state"`
	Coordinator int32  `json:"coordinator"`
}

func groupListCommand() *cobra.Command {
	return clientVerb(&cobra.Command{
		Use: "list", Aliases: []string{"ls"}, Short: "List groups", Args: arguments(0, 0),
		Example: "  varve group list --json",
	}, func(s *session, _ []string) error {
		groups, err := s.admin.ListGroups(s.ctx)
		if err != nil {
			return err
		}
		listed := []listedGroup{}
		for _, g := range groups.Sorted() {
			listed = append(listed, listedGroup{g.Group, g.GroupType, g.State, g.Coordinator})
		}
		return s.print(listed, func(p page) {
			p.row("GROUP", "TYPE", "STATE", "COORDINATOR")
			for _, g := range listed {
				p.row(g.Name, g.Type, g.State, g.Coordinator)
			}
		})
	})
}
