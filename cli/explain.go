package cli

import (
	_ "embed"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/downrank/downrank/internal/planner"
	"github.com/downrank/downrank/internal/report"
	"github.com/downrank/downrank/internal/snapshot"
	"github.com/downrank/downrank/internal/text"
	"github.com/downrank/downrank/rankers"
)

//go:embed example.yaml
var exampleCluster string

var kindAliases = map[string]string{"deploy": "deployment", "rs": "replicaset", "rc": "replicationcontroller", "po": "pod", "sts": "statefulset", "ds": "daemonset"}

// subject is what explain is asked about. Its kind is in lower case.
type subject struct{ kind, name string }

func newExplain(registry rankers.Registry) *cobra.Command {
	command := &cobra.Command{
		Use: "explain [KIND/NAME]", Short: "Show one workload's deletion order, with reasons", Args: cobra.MaximumNArgs(2),
		Long: "Show each pod of a workload in deletion order, with the ranker that decided its place.\n" +
			"KIND is deploy, rs, rc, pod, or the kind of any other owner. With no argument, a built-in example is shown.",
		Example: `  # Which pods go, and what stock Kubernetes would do
  downrank explain deploy/web --namespace shop --to 3

  # Every ranker's score, from a file
  downrank explain pod/web-7d4b9-x2k4p -f cluster.json -o wide`,
		ValidArgsFunction: cobra.FixedCompletions([]string{"deploy/", "rs/", "rc/", "pod/"}, cobra.ShellCompDirectiveNoSpace|cobra.ShellCompDirectiveNoFileComp),
	}
	in, format := addInput(command, registry), addOutput(command)
	var size int
	command.Flags().IntVar(&size, "to", 0, "Show the survivors of a scale-down to this many pods, beside those of stock Kubernetes")

	command.RunE = func(command *cobra.Command, args []string) error {
		scale := command.Flags().Changed("to")
		if len(args) == 0 && !slices.ContainsFunc([]string{"filename", "kubeconfig", "context", "server", "namespace"}, command.Flags().Changed) {
			command.PrintErrf("This is a built-in example. For your own cluster: %s deploy/NAME\n\n", command.CommandPath())
			in.example = true
			command.SetIn(strings.NewReader(exampleCluster))
			args, in.files = []string{"deploy/web"}, []string{"-"}
			if !scale {
				scale, size = true, 3
			}
		}
		asked, err := parseSubject(strings.Join(args, "/"))
		if err != nil {
			return err
		}
		result, err := explain(in, asked, format.value)
		if err == nil && scale {
			err = scaleTo(result, size)
		}
		if err != nil {
			return err
		}
		return printReport(command, format.value, result, func(page *report.Page) { page.Explain(result, asked.podName()) })
	}
	return command
}

func explain(in *input, asked subject, format string) (*report.Report, error) {
	cluster, err := in.read()
	if err != nil {
		return nil, err
	}
	groups, err := asked.find(cluster)
	if err != nil {
		return nil, err
	}
	detail := planner.WithScores
	if format == "table" {
		detail = planner.WithReasons
	}
	return cluster.report(in.command, groups, detail)
}

func scaleTo(result *report.Report, size int) error {
	all := slices.Concat(result.Groups, result.Skipped)
	if len(all) > 1 {
		var names []string
		for _, group := range all {
			names = append(names, "rs/"+group.Name)
		}
		return fmt.Errorf("the workload is in a rollout, and a cost never chooses between revisions; use --to with one of %s", strings.Join(names, ", "))
	}
	if len(result.Groups) == 0 {
		return nil
	}
	return result.Groups[0].ScaleTo(size)
}

func parseSubject(argument string) (subject, error) {
	kind, name, _ := strings.Cut(argument, "/")
	if kind == "" || name == "" || strings.Contains(name, "/") {
		return subject{}, fmt.Errorf("%q is not KIND/NAME, such as deploy/web", argument)
	}
	kind, _, _ = strings.Cut(strings.ToLower(kind), ".")
	if full, short := kindAliases[kind]; short {
		kind = full
	}
	return subject{kind, name}, nil
}

func (s subject) is(kind string) bool {
	return strings.EqualFold(s.kind, kind) || strings.EqualFold(s.kind, kind+"s")
}

func (s subject) podName() string {
	if s.is("Pod") {
		return s.name
	}
	return ""
}

// namesIn returns the names by which an object of the subject's kind leads to the group.
func (s subject) namesIn(group *snapshot.Group) (names []string) {
	for _, member := range group.Members {
		if s.is("Pod") {
			names = append(names, member.Pod.Name)
		}
	}
	for _, owner := range []rankers.Owner{group.Key.Owner, group.Workload.Owner} {
		if s.is(owner.Kind) && len(group.Members) > 0 {
			names = append(names, owner.Name)
		}
	}
	return names
}

func (s subject) find(cluster *view) ([]snapshot.GroupKey, error) {
	others, namespaces := sets.New[string](), sets.New[string]()
	groups := cluster.groups(func(group *snapshot.Group) bool {
		names := s.namesIn(group)
		others.Insert(names...)
		return slices.Contains(names, s.name)
	})
	for _, key := range groups {
		namespaces.Insert(key.Namespace)
	}
	switch {
	case namespaces.Len() > 1:
		return nil, fmt.Errorf("%s/%s is in the namespaces %s; pick one with --namespace", s.kind, s.name, strings.Join(sets.List(namespaces), ", "))
	case len(groups) > 0:
		return groups, nil
	}
	message := fmt.Sprintf("found no active pods of %s/%s", s.kind, s.name)
	if cluster.namespace != "" {
		message += " in namespace " + cluster.namespace
	}
	if others.Len() > 0 {
		message += "; " + text.Shorten(text.Suggest(s.name, others.UnsortedList()), 300)
	}
	return nil, errors.New(message)
}
