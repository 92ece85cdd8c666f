package builtin

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/google/cel-go/cel"
	"github.com/google/cel-go/common/ast"
	"github.com/google/cel-go/common/operators"
	"github.com/google/cel-go/common/types"

	"github.com/downrank/downrank/api/v1alpha1"
	"github.com/downrank/downrank/rankers"
)

const podAnnotationsPath = "pod.metadata.annotations"

// expressionTraits finds what an expression reads, by following each use of a variable outward.
func expressionTraits(checked *cel.Ast) (rankers.Traits, error) {
	var traits rankers.Traits
	for _, use := range ast.MatchDescendants(ast.NavigateAST(checked.NativeRep()), ast.KindMatcher(ast.IdentKind)) {
		path := use.AsIdent()
		for path != podAnnotationsPath {
			parent, name, ok := selectedFrom(use)
			if !ok {
				break
			}
			use, path = parent, path+"."+name
		}
		// Behind dyn or in a mixed list, a field that does not exist would fail only at run time.
		if use.Type().Kind() == types.StructKind && (overlaps(path, "pod") || overlaps(path, "node")) {
			return traits, errors.New("uses " + path + " as a whole, in a list or through dyn; select one of its fields")
		}
		for read, input := range expressionInputs {
			if overlaps(path, read) {
				traits.Reads |= input
			}
		}
		if !overlaps(path, podAnnotationsPath) {
			continue
		}
		key, named := annotationKey(use)
		switch {
		case path != podAnnotationsPath || !named:
			return traits, errors.New("uses " + path + " as a whole; only annotations that are named are kept, as in " + podAnnotationsPath + `["example.com/key"]`)
		case key == v1alpha1.CostAnnotation || key == v1alpha1.WrittenCostAnnotation:
			return traits, fmt.Errorf("reads %s, which is the result of ranking", key)
		case !slices.Contains(traits.PodAnnotations, key):
			traits.PodAnnotations = append(traits.PodAnnotations, key)
		}
	}
	return traits, nil
}

func overlaps(a, b string) bool {
	return strings.HasPrefix(a+".", b+".") || strings.HasPrefix(b+".", a+".")
}

// selectedFrom recognises operand.name, operand.?name, operand["name"] and operand[?"name"].
func selectedFrom(operand ast.NavigableExpr) (parent ast.NavigableExpr, name string, ok bool) {
	parent, ok = operand.Parent()
	if !ok {
		return nil, "", false
	}
	if parent.Kind() == ast.SelectKind {
		return parent, parent.AsSelect().FieldName(), true
	}
	name, ok = literalArgument(parent, 1, operators.Index, operators.OptIndex, operators.OptSelect)
	return parent, name, ok
}

// annotationKey also recognises "name" in operand.
func annotationKey(annotations ast.NavigableExpr) (string, bool) {
	parent, name, ok := selectedFrom(annotations)
	if ok || parent == nil {
		return name, ok
	}
	return literalArgument(parent, 0, operators.In)
}

func literalArgument(call ast.Expr, position int, functions ...string) (string, bool) {
	if call.Kind() != ast.CallKind || !slices.Contains(functions, call.AsCall().FunctionName()) {
		return "", false
	}
	literal, isString := call.AsCall().Args()[position].AsLiteral().(types.String)
	return string(literal), isString
}
