package policy

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"
	utilyaml "k8s.io/apimachinery/pkg/util/yaml"
	"sigs.k8s.io/yaml"

	"github.com/downrank/downrank/api/v1alpha1"
	"github.com/downrank/downrank/internal/text"
	"github.com/downrank/downrank/rankers"
)

// maxFileSize is well above the 1 MiB that a ConfigMap holds.
const maxFileSize = 4 << 20

// Faults is everything that is wrong with a policy that parses as YAML.
type Faults field.ErrorList

func (f Faults) Error() string { return strings.Join(f.Lines(), "; ") }

// Lines returns one line for each fault, starting with its field path.
func (f Faults) Lines() []string {
	lines := make([]string, len(f))
	for i, fault := range f {
		lines[i] = text.Escape(fault.Error())
		if fault.Type == field.ErrorTypeInvalid && fault.BadValue == (field.OmitValueType{}) {
			lines[i] = text.Escape(fault.Field + ": " + fault.Detail)
		}
	}
	return lines
}

// Parse reads a bare policy.
func Parse(source []byte, registry rankers.Registry) (*Policy, error) {
	documents, err := documentsOf(bytes.NewReader(source))
	if err != nil {
		return nil, err
	}
	if len(documents) != 1 {
		return nil, fmt.Errorf("holds %s; want one %s", text.Count(len(documents), "YAML document"), v1alpha1.PolicyKind)
	}
	return build(documents[0], registry)
}

// FromConfigMap reads the policy in a ConfigMap.
func FromConfigMap(configMap *corev1.ConfigMap, registry rankers.Registry) (*Policy, error) {
	if source, present := configMap.Data[v1alpha1.PolicyKey]; present {
		return Parse([]byte(source), registry)
	}
	// kubectl puts a file that is not UTF-8, such as one from PowerShell, here.
	if source, present := configMap.BinaryData[v1alpha1.PolicyKey]; present {
		return Parse(source, registry)
	}
	return nil, fmt.Errorf("the ConfigMap has no key %q (its keys are %q)", v1alpha1.PolicyKey, slices.Sorted(maps.Keys(configMap.Data)))
}

// documentsOf returns a file's non-empty documents as JSON.
func documentsOf(file io.Reader) ([]json.RawMessage, error) {
	source, err := io.ReadAll(io.LimitReader(text.UTF8(file), maxFileSize+1))
	if err != nil {
		return nil, err
	}
	if len(source) > maxFileSize {
		return nil, fmt.Errorf("is larger than the limit of %d MiB", maxFileSize>>20)
	}
	var documents []json.RawMessage
	reader := utilyaml.NewYAMLReader(bufio.NewReader(bytes.NewReader(text.UnixLines(source))))
	for number := 1; ; number++ {
		document, err := reader.Read()
		if errors.Is(err, io.EOF) {
			return documents, nil
		}
		if err == nil {
			err = text.CheckAliases(document, maxFileSize)
		}
		if err == nil {
			document, err = yaml.YAMLToJSONStrict(document)
		}
		if err != nil {
			return nil, fmt.Errorf("document %d is not valid YAML: %s", number, text.Escape(strings.Join(strings.Fields(err.Error()), " ")))
		}
		if string(document) != "null" {
			documents = append(documents, document)
		}
	}
}
