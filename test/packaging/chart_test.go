// Package packaging_test checks what is shipped beside the binary, with no cluster.
package packaging_test

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"sigs.k8s.io/yaml"

	"github.com/downrank/downrank/internal/policy"
	"github.com/downrank/downrank/internal/testenv/programs"
	"github.com/downrank/downrank/rankers/builtin"
)

const root = "../.."

func must[T any](value T, err error) T {
	GinkgoHelper()
	Expect(err).NotTo(HaveOccurred())
	return value
}

func read(path string) string { return string(must(os.ReadFile(filepath.Join(root, path)))) }

func render(args ...string) (string, error) {
	ctx := context.Background()
	return programs.Output(ctx, root, must(programs.Tool(ctx, "helm")),
		append([]string{"template", "downrank", "config/helm/downrank", "--namespace=downrank-system", "--kubeconfig", os.DevNull}, args...)...)
}

// objects returns each document as JSON with sorted keys.
func objects(manifests string) (documents []string) {
	for document := range strings.SplitSeq(manifests, "\n---\n") {
		if converted := string(must(yaml.YAMLToJSONStrict([]byte(document)))); converted != "null" {
			documents = append(documents, converted)
		}
	}
	slices.Sort(documents)
	return documents
}

var _ = Describe("The chart", func() {
	It("agrees with the kustomize base", func(ctx SpecContext) {
		base := must(programs.Output(ctx, root, must(programs.Kubernetes(ctx))["kubectl"], "kustomize", "config/default"))
		Expect(objects(base)).To(And(HaveLen(13), Equal(objects(read("config/default/namespace.yaml")+must(render())))))
	})

	It("has the built-in policy as its default", func() {
		Expect(policy.Read(strings.NewReader(must(render())), builtin.Registry())).To(HaveField("Profiles", HaveExactElements(
			HaveField("Rankers", Equal(must(policy.Builtin(builtin.Registry())).Profiles[0].Rankers)))))
	})

	DescribeTable("grants a right only when it is used", func(right string, args ...string) {
		Expect(strings.Contains(must(render()), right)).NotTo(Equal(strings.Contains(must(render(args...)), right)))
	},
		Entry(nil, "resources: [leases], verbs: [list]", `--set-json=policy.profiles=[{"name": "p", "rankers": [{"name": "LeaseHolder"}]}]`),
		Entry(nil, "metrics.k8s.io", `--set-json=policy.profiles=[{"name": "p", "rankers": [{"name": "ResourceUsage", "weight": 0.5}]}]`),
		Entry(nil, "watch, patch]", "--set=dryRun=true"),
		Entry(nil, "tokenreviews", "--set=namespaces={shop}"),
	)

	It("grants nothing for a ranker that is off", func() {
		Expect(render(`--set-json=policy.profiles=[{"name": "p", "rankers": [{"name": "PodAge"}, {"name": "ResourceUsage", "weight": 0}]}]`)).NotTo(ContainSubstring("metrics.k8s.io"))
	})

	It("renders valid YAML with every option on, and keeps text as text", func() {
		digest := "sha256:" + strings.Repeat("a", 64)
		rendered := strings.Join(objects(must(render(
			"--set=metrics.enabled=true,metrics.serviceMonitor.enabled=true,metrics.prometheusRule.enabled=true,metrics.dashboard.enabled=true,metrics.certSecret=tls",
			"--set=admissionPolicies.protectCosts=true,namespaces={shop,search},priorityClassName=high,serviceAccount.name=own,image.digest="+digest,
			`--set-json=commonLabels={"team": "1"},podAnnotations={"a": "{{ b }}: c"},tolerations=[{"operator": "Exists"}],extraVolumes=[{"name": "x"}],extraEnv=[{"name": "A"}]`,
			`--set-json=admissionPolicies.exemptUsers=["o'neil \"x\""],metrics.readers=[{"namespace": "monitoring", "name": "prometheus"}]`,
		))), "\n")
		for _, want := range []string{`"kind":"ServiceMonitor"`, `"alert":"DownrankNoLeader"`, "downrank@" + digest, `"team":"1"`, `"a":"{{ b }}: c"`, `o'neil \\\"x\\\"`, "downrank-system:own"} {
			Expect(rendered).To(ContainSubstring(want))
		}
	})

	DescribeTable("refuses values that its schema does not know", func(value, message string) {
		Expect(render(value)).Error().To(MatchError(ContainSubstring(message)))
	},
		Entry(nil, "--set=replicaCount=1", "replicaCount"),
		Entry(nil, "--set=writeQPS=0", "writeQPS"),
		Entry(nil, `--set-json=policy.profiles=[{"name": "p", "rankers": [{"name": "PodAge", "wieght": 1}]}]`, "wieght"),
	)

	It("has alerts that fire when they should, and not before", func(ctx SpecContext) {
		Expect(programs.Output(ctx, ".", must(programs.Prometheus(ctx))["promtool"], "test", "rules", "alerts_test.yaml")).To(ContainSubstring("SUCCESS"))
	})
})
