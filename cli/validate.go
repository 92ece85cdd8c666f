package cli

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/downrank/downrank/internal/policy"
	"github.com/downrank/downrank/internal/text"
	"github.com/downrank/downrank/rankers"
)

func newValidate(registry rankers.Registry) *cobra.Command {
	return &cobra.Command{
		Use: "validate FILE...", Short: "Check a policy, bare or inside its ConfigMap", Args: cobra.MinimumNArgs(1),
		Example: `  downrank validate policy.yaml
  kubectl get configmap --namespace downrank-system -o yaml | downrank validate -`,
		RunE: func(command *cobra.Command, paths []string) error {
			var faults []error
			for _, path := range paths {
				rules, err := readPolicy(command, path, registry)
				if err == nil {
					_, err = fmt.Fprintf(command.OutOrStdout(), "The policy is valid: %s\n", describePolicy(rules))
				}
				faults = append(faults, err)
			}
			return errors.Join(faults...)
		},
	}
}

func describePolicy(rules *policy.Policy) string {
	summary := text.Count(len(rules.Profiles), "profile")
	if rules.Paused {
		summary += ", paused"
	}
	for _, profile := range rules.Profiles {
		summary += "\n  " + profile.Name + " (" + text.Escape(profile.OwnerKinds()) + "): "
		for i, ranker := range profile.Rankers {
			switch {
			case i == 0:
			case ranker.Tier == profile.Rankers[i-1].Tier:
				summary += " + "
			default:
				summary += ", then "
			}
			if ranker.Weight != 1 {
				summary += fmt.Sprintf("%g x ", ranker.Weight)
			}
			summary += ranker.Name
		}
		switch {
		case profile.Guard == nil:
		case profile.Guard.HoldBusyFor.Duration > 0:
			summary += "; guarded, and holds busy pods for up to " + profile.Guard.HoldBusyFor.Duration.String()
		default:
			summary += "; guarded"
		}
	}
	return summary
}

func readPolicy(command *cobra.Command, path string, registry rankers.Registry) (*policy.Policy, error) {
	name, source := "standard input", command.InOrStdin()
	if path != "-" {
		file, err := os.Open(filepath.Clean(path))
		if err != nil {
			return nil, err
		}
		defer func() { _ = file.Close() }()
		name, source = path, file
	}
	rules, err := interruptible(command, func() (*policy.Policy, error) { return policy.Read(source, registry) })
	return rules, describePolicyFault(name, err)
}

func describePolicyFault(name string, err error) error {
	if faults, listed := errors.AsType[policy.Faults](err); listed {
		return fmt.Errorf("%s has %s:\n  %s", name, text.Count(len(faults), "fault"), strings.Join(faults.Lines(), "\n  "))
	}
	if err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	return nil
}
