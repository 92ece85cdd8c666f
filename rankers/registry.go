package rankers

import (
	"encoding/json"
	"reflect"

	"k8s.io/apimachinery/pkg/util/validation/field"
)

// Registry maps the names that a policy may use to their factories.
type Registry map[string]Factory

// Factory builds a ranker from its args. Make one with WithArgs or NoArgs.
type Factory struct {
	argsType reflect.Type
	build    func(args []byte, path *field.Path) (Ranker, field.ErrorList)
}

// WithArgs makes a factory whose args are the JSON form of the struct Args. Unknown fields and wrong
// types are refused for it; build checks the values, and returns every fault under path.
func WithArgs[Args any](build func(args Args, path *field.Path) (Ranker, field.ErrorList)) Factory {
	return Factory{
		argsType: reflect.TypeFor[Args](),
		build: func(raw []byte, path *field.Path) (Ranker, field.ErrorList) {
			var args Args
			if len(raw) > 0 {
				if err := json.Unmarshal(raw, &args); err != nil {
					return nil, field.ErrorList{field.Invalid(path, field.OmitValueType{}, err.Error())}
				}
			}
			return build(args, path)
		},
	}
}

// NoArgs makes a factory for a ranker that takes no args.
func NoArgs(ranker Ranker) Factory {
	return WithArgs(func(struct{}, *field.Path) (Ranker, field.ErrorList) { return ranker, nil })
}

// ArgsType is the struct type of the ranker's args.
func (f Factory) ArgsType() reflect.Type { return f.argsType }

// Build makes the ranker from its args in JSON, which may be empty.
func (f Factory) Build(args []byte, path *field.Path) (Ranker, field.ErrorList) {
	return f.build(args, path)
}
