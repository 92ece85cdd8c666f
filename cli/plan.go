package cli

import (
	"fmt"
	"slices"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/downrank/downrank/internal/dump"
	"github.com/downrank/downrank/internal/planner"
	"github.com/downrank/downrank/internal/report"
	"github.com/downrank/downrank/internal/snapshot"
	"github.com/downrank/downrank/rankers"
)

func newPlan(registry rankers.Registry) *cobra.Command {
	command := &cobra.Command{
		Use: "plan", Short: "Show what Downrank would change, and write nothing", Args: cobra.NoArgs,
		Long: "Show the workloads that stock Kubernetes could leave short of a zone or outside their constraints,\n" +
			"the groups that are not ranked, and the writes that running Downrank would cause. It needs no operator.",
		Example: `  # The whole cluster
  downrank plan --all-namespaces

  # Every order, from a file, under a policy on trial
  ` + dump.Command + ` > cluster.json
  downrank plan -f cluster.json --policy policy.yaml -o json`,
	}
	in, format := addInput(command, registry), addOutput(command)
	var selectorText string
	command.Flags().BoolVarP(&in.allNamespaces, "all-namespaces", "A", false, "Plan all namespaces; with -f that is the default")
	command.Flags().StringVarP(&selectorText, "selector", "l", "", "Plan only the groups that have a pod with these labels")

	command.RunE = func(command *cobra.Command, _ []string) error {
		selector, err := labels.Parse(selectorText)
		if err != nil {
			return fmt.Errorf("--selector: %w", err)
		}
		cluster, err := in.read()
		if err != nil {
			return err
		}
		cluster.warn(command)
		groups := cluster.groups(func(group *snapshot.Group) bool {
			return slices.ContainsFunc(group.Members, func(member rankers.Candidate) bool { return selector.Matches(member.Pod.Labels) })
		})
		if len(groups) == 0 && cluster.namespace != "" {
			warn(command, "found no such pods in namespace "+cluster.namespace+"; see --namespace and --all-namespaces")
		}
		detail := planner.WithReasons
		if format.value == "table" || format.value == formatWide {
			detail = planner.CostsOnly
		}
		result, err := cluster.report(command, groups, detail)
		if err != nil {
			return err
		}
		return printReport(command, format.value, result, func(page *report.Page) { page.Plan(result, format.value == formatWide, in.explainCommand()) })
	}
	return command
}
