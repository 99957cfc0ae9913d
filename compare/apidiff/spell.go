package main

import (
	"fmt"
	"go/types"
	"slices"
	"strings"
)

// str spells a type without module paths, aliases or parameter names.
func (a *api) str(t types.Type) string {
	var parts []string
	switch t := types.Unalias(t).(type) {
	case *types.Named:
		name := a.names[t.Obj()]
		if name == "" {
			if i, ok := t.Underlying().(*types.Interface); ok && !t.Obj().Exported() && !i.IsMethodSet() {
				return a.str(i) // a private constraint: only its content matters
			}
			name = t.Obj().Name()
			if p := t.Obj().Pkg(); p != nil {
				name = p.Path() + "." + name
			}
		}
		for arg := range t.TypeArgs().Types() {
			parts = append(parts, a.str(arg))
		}
		if len(parts) > 0 {
			name += "[" + strings.Join(parts, ", ") + "]"
		}
		return name
	case *types.TypeParam:
		return fmt.Sprint("T", t.Index())
	case *types.Basic:
		return types.Typ[t.Kind()].Name()
	case *types.Pointer:
		return "*" + a.str(t.Elem())
	case *types.Slice:
		return "[]" + a.str(t.Elem())
	case *types.Array:
		return fmt.Sprintf("[%d]%s", t.Len(), a.str(t.Elem()))
	case *types.Map:
		return "map[" + a.str(t.Key()) + "]" + a.str(t.Elem())
	case *types.Chan:
		return [...]string{"chan ", "chan<- ", "<-chan "}[t.Dir()] + a.str(t.Elem())
	case *types.Tuple:
		for v := range t.Variables() {
			parts = append(parts, a.str(v.Type()))
		}
		return "(" + strings.Join(parts, ", ") + ")"
	case *types.Signature:
		s := "func" + a.typeParams(t.TypeParams()) + a.str(t.Params()) + " " + a.str(t.Results())
		if t.Variadic() {
			s = "variadic " + s
		}
		return s
	case *types.Struct:
		for i := range t.NumFields() {
			parts = append(parts, fmt.Sprintf("%s %s %q", t.Field(i).Name(), a.str(t.Field(i).Type()), t.Tag(i)))
		}
		return "struct{" + strings.Join(parts, ", ") + "}"
	case *types.Union:
		for term := range t.Terms() {
			parts = append(parts, map[bool]string{true: "~"}[term.Tilde()]+a.str(term.Type()))
		}
		slices.Sort(parts)
		return strings.Join(parts, "|")
	case *types.Interface:
		for m := range t.ExplicitMethods() {
			parts = append(parts, m.Name()+" "+a.str(m.Type()))
		}
		for e := range t.EmbeddedTypes() {
			parts = append(parts, a.str(e))
		}
		if len(parts) == 0 {
			return "any"
		}
		slices.Sort(parts)
		return "interface{" + strings.Join(parts, ", ") + "}"
	default:
		return t.String()
	}
}

func (a *api) typeParams(list *types.TypeParamList) string {
	if list.Len() == 0 {
		return ""
	}
	var parts []string
	for p := range list.TypeParams() {
		parts = append(parts, a.str(p)+" "+a.str(p.Constraint()))
	}
	return "[" + strings.Join(parts, ", ") + "]"
}
