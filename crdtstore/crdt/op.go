package crdt

import (
	"cmp"
	"encoding/json/jsontext"
	"maps"
	"slices"
	"strings"
	"time"
	"unicode/utf8"
)

// OpDelete is the one operation that needs no type. Given one, it deletes only
// the value of that type, which settles a conflict.
const OpDelete = "delete"

// Op is one operation on any type; Types lists them. As JSON it is one flat
// object, such as {"key":"stock","type":"counter","op":"add","value":-3}.
type Op struct {
	Key  string
	Path []string // With a path the key is a map, and Type is its field's.
	Type Type
	Op   string

	// Args holds the arguments by name. Numbers and durations are text, and
	// bytes are themselves: base64 belongs to the JSON form alone.
	Args map[string]string
}

// args are the arguments of an operation, once they are known to be well formed.
type args map[string]string

func (a args) has(name string) bool {
	_, ok := a[name]
	return ok
}

func (a args) bytes(name string) []byte { return []byte(a[name]) }

// int returns zero for an argument that was left out.
func (a args) int(name string) int64 {
	if !a.has(name) {
		return 0
	}
	n, _ := parseInt64(name, a[name])
	return n
}

func (info ArgInfo) check(text string) (err error) {
	switch info.Kind {
	case ArgInteger:
		_, err = parseInt64(info.Name, text)
	case ArgNumber:
		_, err = ParseOrder(text)
	case ArgDuration:
		if d, failed := time.ParseDuration(text); failed != nil || d <= 0 {
			err = invalid("%q must be a positive duration with a unit, such as 30s or 2h, not %.40q", info.Name, text)
		}
	case ArgBytes:
	}
	return err
}

var deleteInfo = OpInfo{Name: OpDelete}

// info returns the description of op's operation.
func (op Op) info() (*OpInfo, error) {
	if op.Op == OpDelete && op.Type == "" {
		return &deleteInfo, nil
	}
	k, err := kindOf(op.Type)
	switch {
	case err != nil:
		return nil, err
	case op.Op == OpDelete:
		return &deleteInfo, nil
	case k.Type == TypeMap:
		return nil, invalid(`a map has no operations of its own: give its field in "path", and that field's type in "type"`)
	}
	for i := range k.Ops {
		if k.Ops[i].Name == op.Op {
			return &k.Ops[i], nil
		}
	}
	var names []string
	for _, info := range k.Ops {
		names = append(names, info.Name)
	}
	if op.Op == "" {
		return nil, invalid(`"op" is missing; type %s has %s`, k.Type, strings.Join(names, ", "))
	}
	return nil, invalid("type %s has no operation %.40q; it has %s", k.Type, op.Op, strings.Join(names, ", "))
}

func (op Op) checkArgs(info *OpInfo) error {
	known := 0
	var err error
	for _, arg := range info.Args {
		if text, ok := op.Args[arg.Name]; ok {
			known++
			err = cmp.Or(err, arg.check(text))
		} else if !arg.Optional && err == nil {
			err = invalid("%s %s needs %q", op.Type, op.Op, arg.Name)
		}
	}
	if known == len(op.Args) {
		return err
	}
	// A misspelt name is the cause of a missing one, so it is reported first.
	fields := []string{"key", "path", "type", "op", "encoding"}
	unknown := maps.Clone(op.Args)
	for _, arg := range info.Args {
		fields = append(fields, arg.Name)
		delete(unknown, arg.Name)
	}
	return invalid("unknown field %.40q: %s takes %s", slices.Sorted(maps.Keys(unknown))[0],
		strings.TrimSpace(string(op.Type)+" "+op.Op), strings.Join(fields, ", "))
}

// Check refuses an operation that is wrong whatever the state.
func (op Op) Check() error {
	info, err := op.info()
	if err != nil {
		return err
	}
	return cmp.Or(op.checkArgs(info), scope{}.child(op.Key, op.Path...).err)
}

// Do runs one operation.
func (tx *Tx) Do(op Op) error {
	info, err := op.info()
	if err != nil {
		return err
	}
	if err := op.checkArgs(info); err != nil {
		return err
	}
	h := tx.child(op.Key, op.Path...)
	if info == &deleteInfo {
		return h.delete(op.Type)
	}
	return info.do(h, op.Args)
}

// MarshalJSON uses base64 only if an argument is not UTF-8.
func (op Op) MarshalJSON() ([]byte, error) {
	if err := op.Check(); err != nil {
		return nil, err
	}
	b := appendQuoted([]byte(`{"key":`), []byte(op.Key), false)
	if len(op.Path) > 0 {
		b = appendStrings(append(b, `,"path":`...), op.Path)
	}
	if op.Type != "" {
		b = appendQuoted(append(b, `,"type":`...), []byte(op.Type), false)
	}
	b = appendQuoted(append(b, `,"op":`...), []byte(op.Op), false)
	binary := false
	for _, text := range op.Args {
		binary = binary || !utf8.ValidString(text)
	}
	if binary {
		b = append(b, `,"encoding":"base64"`...)
	}
	info, err := op.info()
	if err != nil {
		return nil, err
	}
	for _, arg := range info.Args {
		if text, ok := op.Args[arg.Name]; ok {
			b = append(appendQuoted(append(b, ','), []byte(arg.Name), false), ':')
			b = appendQuoted(b, []byte(text), binary && arg.Kind == ArgBytes)
		}
	}
	return append(b, '}'), nil
}

// UnmarshalJSON accepts only what Check would, and names the field at fault.
// A field that is null counts as left out.
func (op *Op) UnmarshalJSON(data []byte) error {
	*op = Op{}
	var encoding string
	err := eachJSON(data, '{', "an operation", func(name string, raw jsontext.Value) error {
		switch {
		case raw.Kind() == 'n':
			return nil
		case name == "key":
			return scalarInto(&op.Key, name, raw)
		case name == "path":
			return scalarsInto(&op.Path, name, raw)
		case name == "type":
			return scalarInto(&op.Type, name, raw)
		case name == "op":
			return scalarInto(&op.Op, name, raw)
		case name == "encoding":
			return scalarInto(&encoding, name, raw)
		case !isArgName(name):
			return invalid("unknown field %.40q in an operation", name)
		case op.Args == nil:
			op.Args = map[string]string{}
		}
		text, err := scalar(name, raw)
		op.Args[name] = string(text)
		return err
	})
	if err != nil {
		return err
	}
	if op.Key == "" {
		return invalid(`"key" is missing or empty`)
	}
	if err := cmp.Or(checkEncoding(encoding), op.Check()); err != nil || encoding == "" {
		return err
	}
	info, err := op.info()
	if err != nil {
		return err
	}
	for _, arg := range info.Args {
		if text, ok := op.Args[arg.Name]; ok && arg.Kind == ArgBytes {
			b, err := decoded([]byte(text), encoding)
			if err != nil {
				return err
			}
			op.Args[arg.Name] = string(b)
		}
	}
	return nil
}

// isArgName reports whether any operation has an argument of that name.
func isArgName(name string) bool {
	for _, k := range kinds {
		for _, op := range k.Ops {
			for _, arg := range op.Args {
				if arg.Name == name {
					return true
				}
			}
		}
	}
	return false
}
