// Schema writes what follows from the policy's Go types: its JSON Schema, for editors and in the chart's,
// and the rankers' part of the RankingProfile CRD. It also turns each sample policy into the chart's values.
package main

import (
	"bytes"
	"encoding/json"
	"log"
	"os"
	"path/filepath"
	"strings"

	"github.com/downrank/downrank/internal/policy"
	"github.com/downrank/downrank/rankers/builtin"
)

const (
	crdPath    = "config/crd/bases/downrank.dev_rankingprofiles.yaml"
	valuesPath = "config/helm/downrank/values.schema.json"
)

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

func write(path string, content []byte) {
	check(os.MkdirAll(filepath.Dir(path), 0o750))
	check(os.WriteFile(path, content, 0o644))
}

func main() {
	write(crdPath, completeCRD(must(os.ReadFile(crdPath))))

	whole := policySchema()
	whole.Required = []string{"profiles"}
	// All before this key is written by hand.
	const key = `  "definitions": `
	byHand, _, found := bytes.Cut(must(os.ReadFile(valuesPath)), []byte(key))
	if !found {
		log.Fatalf("%s lacks its last key, %s", valuesPath, key)
	}
	write(valuesPath, []byte(string(byHand)+key+`{"policy": `+string(must(json.Marshal(whole)))+"}\n}\n"))

	whole.Dialect, whole.Required = "http://json-schema.org/draft-07/schema#", []string{"apiVersion", "kind", "profiles"}
	write("config/schema/policy.json", append(must(json.MarshalIndent(whole, "", "  ")), '\n'))

	for _, sample := range must(filepath.Glob("config/samples/*.yaml")) {
		write(filepath.Join("config/samples/values", filepath.Base(sample)), valuesOf(sample))
	}
}

func valuesOf(sample string) []byte {
	source := must(os.ReadFile(sample))
	values := "# Generated from ../" + filepath.Base(sample) + " by \"make generate\".\n"
	if must(policy.Parse(source, builtin.Registry())).Guards() {
		values += "guard: {enabled: true}\n"
	}
	values += "policy:\n"
	for line := range strings.Lines(string(source)) {
		values += "  " + line
	}
	return []byte(values)
}
