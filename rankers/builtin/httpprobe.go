package builtin

import (
	"cmp"
	"net/url"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/downrank/downrank/api/v1alpha1"
	"github.com/downrank/downrank/rankers"
)

// newHTTPProbe deletes first the pod that answers with the lowest number.
func newHTTPProbe(source v1alpha1.HTTPProbeSource, path *field.Path) (rankers.Ranker, field.ErrorList) {
	source.Path, source.Concurrency = cmp.Or(source.Path, "/"), cmp.Or(source.Concurrency, 16)
	faults := append(completePolling(&source.Polling, defaultInterval, path), completeSteps(&source.Steps, 0, path)...)
	if source.Port < 1 || source.Port > 65535 {
		faults = append(faults, field.Invalid(path.Child("port"), source.Port, "must be from 1 to 65535"))
	}
	if _, err := url.ParseRequestURI(source.Path); err != nil || !strings.HasPrefix(source.Path, "/") {
		faults = append(faults, field.Invalid(path.Child("path"), source.Path, "must be a path such as /load"))
	}
	if source.Concurrency < 1 || source.Concurrency > 256 {
		faults = append(faults, field.Invalid(path.Child("concurrency"), source.Concurrency, "must be from 1 to 256"))
	}
	return polledLoad{source: &source, what: "its HTTP probe"}, faults
}
