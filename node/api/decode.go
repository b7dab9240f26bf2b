package api

import (
	"encoding/json/v2"
	"errors"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/plaitdb/plait/crdtstore/crdt"
)

// decode refuses unknown and repeated names, and text that is not UTF-8.
func decode(data []byte, v any) error {
	if err := json.Unmarshal(data, v, json.RejectUnknownMembers(true)); err != nil {
		return explain(err)
	}
	return nil
}

// explain rewords an error of the JSON library, which speaks of Go's types.
func explain(err error) *Problem {
	semantic, ok := errors.AsType[*json.SemanticError](err)
	if !ok {
		return problem(ErrInvalid, "the body is not valid JSON: %s", strings.TrimPrefix(err.Error(), "jsontext: "))
	}
	where := slices.Collect(semantic.JSONPointer.Tokens())
	switch {
	case errors.Is(err, json.ErrUnknownName):
		return problem(ErrInvalid, "unknown field %.40q: this request takes %s", semantic.JSONPointer.LastToken(), fieldNames(semantic.GoType))
	case len(where) == 0:
		return problem(ErrInvalid, "the body must be a JSON object")
	case len(where) == 2 && where[0] == "ops" && semantic.Err != nil:
		kind := ErrInvalid
		if errors.Is(err, crdt.ErrTooLarge) {
			kind = ErrTooLarge
		}
		index, _ := strconv.Atoi(where[1])
		return problem(kind, "%v", semantic.Err).inOp(index)
	}
	switch kind := semantic.GoType.Kind(); {
	case kind == reflect.Int:
		return problem(ErrInvalid, "%q must be a whole number", where[0])
	case kind == reflect.Bool:
		return problem(ErrInvalid, "%q must be true or false", where[0])
	case kind == reflect.Slice:
		return problem(ErrInvalid, "%q must be an array", where[0])
	case semantic.JSONKind != '"' || semantic.Err == nil:
		return problem(ErrInvalid, "%q must be a string", where[0])
	}
	return problem(ErrInvalid, "%q: %v", where[0], semantic.Err)
}

func fieldNames(t reflect.Type) string {
	var names []string
	for _, field := range reflect.VisibleFields(t) {
		if name, _, _ := strings.Cut(field.Tag.Get("json"), ","); name != "" && name != "-" {
			names = append(names, name)
		}
	}
	return strings.Join(names, ", ")
}
