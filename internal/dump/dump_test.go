package dump_test

import (
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"pgregory.net/rapid"
	"sigs.k8s.io/yaml"

	"github.com/downrank/downrank/internal/dump"
	"github.com/downrank/downrank/internal/testenv/fixture"
	"github.com/downrank/downrank/internal/testenv/model"
)

func load(content string) (*dump.Dump, error) {
	return dump.Load([]string{"-"}, strings.NewReader(content), func(int) {})
}

// contents lists what was read of each pod.
func contents(d *dump.Dump) (pods []string) {
	for _, key := range d.Index.Groups() {
		for _, member := range d.Index.Group(key).Members {
			pods = append(pods, fmt.Sprint(key, member.Pod.Name, member.Node.Zone, member.Pod.Ready, len(member.Pod.Spread), member.Pod.Annotations))
		}
	}
	slices.Sort(pods)
	return pods
}

func encode[T any](value T) string {
	encoded, err := json.MarshalIndent(value, "", "    ")
	if err != nil {
		panic(err)
	}
	return string(encoded) + "\n"
}

func asYAML(document string) string {
	converted, err := yaml.JSONToYAML([]byte(document))
	if err != nil {
		panic(err)
	}
	return string(converted)
}

const awkward = "é \"quoted\" && *star\nitems:\n- kind: Pod\n---\n{["

var (
	nodes = []string{encode(fixture.Node("a1")), encode(fixture.Node("b1"))}
	pods  = []string{
		encode(fixture.ReadyPod("web", "p", "a1", fixture.HardZones, fixture.Annotated("note", awkward))),
		strings.Replace(encode(fixture.ReadyPod("web", "q", "b1")), `"spec": {`, `"spec": {"fieldOfANewerKubernetes": {"x": [1]},`, 1),
	}
	others = []string{
		`{"apiVersion": "v1", "kind": "Service", "metadata": {"name": "s"}}`,
		`{"apiVersion": "example.com/v1", "kind": "Pod", "metadata": {"name": "not-a-pod"}, "spec": {"replicas": "many"}}`,
	}
	everything = slices.Concat(pods, others, nodes)
	want       = []string{
		fmt.Sprint("default/ReplicaSet/webpatrue 1 ", map[string]string{"note": awkward}),
		"default/ReplicaSet/webqbtrue 0 map[]",
	}
)

func list(objects []string) string {
	return `{"apiVersion": "v1", "items": [` + strings.Join(objects, ",") + `], "kind": "List", "metadata": {}}` + "\n"
}

func typedList(kind string, objects []string, kindFirst bool) string {
	items := strings.ReplaceAll(strings.Join(objects, ","), `"kind": "`+kind+`",`, "")
	if kindFirst {
		return `{"kind": "` + kind + `List", "apiVersion": "v1", "items": [` + items + `]}`
	}
	return `{"apiVersion": "v1", "items": [` + items + `], "kind": "` + kind + `List"}`
}

func documents(objects ...string) string {
	var file strings.Builder
	for _, object := range objects {
		file.WriteString("---\n" + asYAML(object))
	}
	return file.String()
}

func forms(objects []string) []string {
	indented := strings.ReplaceAll(asYAML("["+strings.Join(objects, ",")+"]"), "\n", "\n  ")
	return []string{
		list(objects), asYAML(list(objects)), strings.Join(objects, ""), documents(objects...),
		"[" + strings.Join(objects, ",") + "]", "# a dump\nkind: List\nitems: # all\n\n  " + indented + "\n...\n",
		typedList("Node", nodes, true) + typedList("Pod", pods, false),
		documents(typedList("Pod", pods, true), typedList("Node", nodes, true)),
		list([]string{list(objects), `{"kind": "PodList", "items": null}`}),
		list(pods) + "---\n" + list(nodes), strings.Join(objects, "\ufeff"),
	}
}

var _ = Describe("Reading a snapshot", func() {
	It("gives the same pods in every form, order and encoding", func() {
		model.Check(300, func(t *rapid.T, g Gomega) {
			form := rapid.SampledFrom(forms(rapid.Permutation(everything).Draw(t, "objects"))).Draw(t, "form")
			read, err := load(model.Saved(t, form))
			g.Expect(err).NotTo(HaveOccurred())
			g.Expect(contents(read)).To(Equal(want))
		})
	})

	It("never reads a list that is cut off as a smaller cluster", func() {
		model.Check(500, func(t *rapid.T, g Gomega) {
			whole := rapid.SampledFrom(forms(slices.Concat(nodes, pods))[:2]).Draw(t, "form")
			read, err := load(whole[:rapid.IntRange(0, len(whole)-2).Draw(t, "length")])
			if err == nil {
				g.Expect(contents(read)).To(Equal(want))
			} else {
				g.Expect(err.Error()).To(And(HavePrefix("standard input: "), HaveSuffix(dump.Command)))
			}
		})
	})

	It("reads a folder, with files of other kinds and hidden ones left out", func() {
		dir := GinkgoT().TempDir()
		Expect(os.Mkdir(filepath.Join(dir, "shop"), 0o700)).To(Succeed())
		for name, content := range map[string]string{"nodes.JSON": list(nodes), "shop/pods.yml": documents(pods...), "logs.txt": "text", ".hidden.yaml": "text"} {
			Expect(os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600)).To(Succeed())
		}
		read, err := dump.Load([]string{dir}, nil, func(int) {})
		Expect(err).NotTo(HaveOccurred())
		Expect(contents(read)).To(Equal(want))
	})

	It("follows an alias from one item to another", func() {
		read, err := load(documents(nodes...) + `---
kind: PodList
items:
- metadata: {name: p}
  spec: &spec {nodeName: a1}
  status: &status {phase: Running}
- {metadata: {name: q}, spec: *spec, status: *status}
`)
		Expect(err).NotTo(HaveOccurred())
		Expect(contents(read)).To(HaveLen(2))
	})

	DescribeTable("names the place and the cause", func(content, message string) {
		Expect(load(content)).Error().To(MatchError(ContainSubstring(message)))
	},
		Entry("of no pods", list(nodes), "standard input: holds no pods. Make a good file with: kubectl get"),
		Entry("of no nodes", list(pods), "holds no nodes"),
		Entry("of cut-off JSON", "{\n\"items\": [\n{\"kind\": ", "line 3: the JSON is cut off"),
		Entry("of a cut-off YAML list", "apiVersion: v1\nitems:\n- kind: Service\n", "line 3: the list ends without its kind"),
		Entry("of a cut-off last document", documents(nodes[0])+"---\nkind: Pod\nmetadata: {name: p}\nspec: {nodeName: a1}\n", "p has no status.phase"),
		Entry("of a cut-off phase", "kind: Pod\nmetadata: {name: p}\nstatus:\n  phase: Runn", "p is cut off in its status.phase"),
		Entry("of bad YAML in an item", "kind: List\nitems:\n- kind: Service\n- kind: Pod\n  spec: a: b\n", "line 5: not valid YAML"),
		Entry("of a misspelt kind, which would hide a pod", `{"apiVersion": "v1", "kind": "POD "}`, `did you mean "Pod"?`),
		Entry("of a wrong type", "\n\n"+`{"kind": "Pod", "spec": {"nodeName": 5}}`, "line 3: Pod: json: cannot unmarshal number into Go struct field"),
		Entry("of documents joined without a marker", asYAML(nodes[0])+asYAML(nodes[1]), "put a line with --- between documents"),
		Entry("of lists joined without a marker", asYAML(list(nodes))+asYAML(list(pods)), "put a line with --- between documents"),
		Entry("of kubectl's table", "NAME READY STATUS\nweb 1/1 Running\n", "line 1: is no Kubernetes object"),
		Entry("of a compressed file", "\x1f\x8b\x08", "is compressed"),
		Entry("of deep nesting", `{"kind": "X", "a": `+strings.Repeat("[", 300)+strings.Repeat("]", 300)+"}", "nested deeper than the limit of 200"),
		Entry("of aliases that blow up", model.AliasBomb, "aliases expand to more than the limit of 32 MiB"),
	)

	DescribeTable("stops reading an endless object", func(start string) {
		Expect(dump.Load([]string{"-"}, io.MultiReader(strings.NewReader(start), endless{}), func(int) {})).Error().
			To(MatchError(ContainSubstring("larger than the limit of 32 MiB")))
	}, Entry("in JSON", `{"items": [{"a": "`), Entry("in YAML", "a: "))
})

type endless struct{}

func (endless) Read(into []byte) (int, error) {
	return copy(into, strings.Repeat("x", len(into))), nil
}

func FuzzLoad(f *testing.F) {
	for _, seed := range append(forms(everything), model.AliasBomb) {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, content string) {
		read, err := load(content)
		if err != nil && !strings.HasPrefix(err.Error(), "standard input: ") {
			t.Fatalf("the error does not name the file: %v", err)
		}
		if err == nil && len(read.Index.Nodes()) == 0 {
			t.Fatal("a snapshot with no nodes was accepted")
		}
	})
}
