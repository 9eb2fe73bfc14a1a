package cli

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/paddock-project/paddock/events"
)

// form ties a command's flags to the fields of its request. The data is built
// as JSON, so that one decoder judges a flag, a file and a message alike.
type form struct {
	cmd    *cobra.Command
	kind   events.RequestKind
	fields []formField
}

// data is a request's data, or a merge patch, while it is being built.
type data map[string]any

type formField struct {
	flag, path string
	set        func(data) error
}

func newForm(cmd *cobra.Command, kind events.RequestKind) *form {
	f := &form{cmd: cmd, kind: kind}
	f.seconds("timeout", "timeoutSeconds", "fail the operation if it takes longer than this")
	return f
}

// object returns the object at a dotted path, and makes it if need be.
func (d data) object(path string) data {
	for key := range strings.FieldsFuncSeq(path, func(r rune) bool { return r == '.' }) {
		key = d.spelling(key)
		inner, _ := d[key].(map[string]any)
		if inner = maps.Clone(inner); inner == nil {
			inner = map[string]any{}
		}
		d[key], d = inner, inner
	}
	return d
}

// spelling returns a field's name as a file has it, if it has.
func (d data) spelling(field string) string {
	for key := range d {
		if strings.EqualFold(strings.TrimSpace(key), field) {
			return key
		}
	}
	return field
}

func (d data) set(path string, value any) {
	dot := strings.LastIndexByte(path, '.')
	parent := d.object(path[:dot+1])
	parent[parent.spelling(path[dot+1:])] = value
}

func (f *form) bind(flag, path string, value func() any) {
	f.fields = append(f.fields, formField{flag, path, func(d data) error { d.set(path, value()); return nil }})
}

func (f *form) text(flag, path, help string) {
	value := f.cmd.Flags().String(flag, "", help)
	f.bind(flag, path, func() any { return *value })
}

func (f *form) choice(flag, path, help string, values ...string) {
	f.text(flag, path, help)
	completeWith(f.cmd, flag, values...)
}

// number is read as text, because pflag would take 010 for eight.
func (f *form) number(flag, path, help string) { f.text(flag, path, help) }

func (f *form) toggle(flag, path, help string) {
	value := f.cmd.Flags().Bool(flag, false, help)
	f.bind(flag, path, func() any { return *value })
}

func (f *form) list(flag, path, help string) {
	value := f.cmd.Flags().StringSlice(flag, nil, help)
	f.bind(flag, path, func() any { return *value })
}

func (f *form) seconds(flag, path, help string) {
	value := f.cmd.Flags().Duration(flag, 0, help)
	f.bind(flag, path, func() any { return (*value + time.Second - 1) / time.Second })
}

// labels is entries for values that never hold a comma, so that one flag can give several.
func (f *form) labels(flag, path, help string) {
	f.entriesOf(f.cmd.Flags().StringSlice(flag, nil, f.entryHelp(help)), flag, path)
}

func (f *form) entries(flag, path, help string) {
	f.entriesOf(f.cmd.Flags().StringArray(flag, nil, f.entryHelp(help)), flag, path)
}

func (f *form) patches() bool { return f.kind.Verb() == "update" }

func (f *form) entryHelp(help string) string {
	if help += ", as `KEY=VALUE`"; f.patches() {
		help += "; KEY- removes one"
	}
	return help
}

func (f *form) entriesOf(entries *[]string, flag, path string) {
	f.fields = append(f.fields, formField{flag, path, func(d data) error {
		members := d.object(path)
		for _, entry := range *entries {
			if key, value, found := strings.Cut(entry, "="); found {
				members[key] = value
			} else if key, removes := strings.CutSuffix(entry, "-"); removes && f.patches() {
				members[key] = nil
			} else {
				return fmt.Errorf("%q is not KEY=VALUE", entry)
			}
		}
		return nil
	}})
}

// tolerations are written as kubectl writes taints.
func (f *form) tolerations() {
	taints := f.cmd.Flags().StringSlice("toleration", nil, "a taint of the nodes' own to tolerate, as `KEY[=VALUE][:EFFECT]`")
	f.bind("toleration", "tolerations", func() any {
		all := []events.Toleration{}
		for _, taint := range *taints {
			taint, effect, _ := strings.Cut(taint, ":")
			key, value, valued := strings.Cut(taint, "=")
			toleration := events.Toleration{Key: key, Operator: "Exists", Value: value, Effect: effect}
			if valued {
				toleration.Operator = "Equal"
			}
			all = append(all, toleration)
		}
		return all
	})
}

func (f *form) unset() {
	paths := f.cmd.Flags().StringSlice("unset", nil, "a `field` to remove, such as sparkConfig.image")
	f.fields = append(f.fields, formField{flag: "unset", set: func(d data) error {
		for _, path := range *paths {
			d.set(path, nil)
		}
		return nil
	}})
}

// changes reports whether any field but the timeout was given.
func (f *form) changes() bool {
	for _, field := range f.fields {
		if field.flag != "timeout" && f.cmd.Flags().Changed(field.flag) {
			return true
		}
	}
	return false
}

func parseData(kind events.RequestKind, raw json.RawMessage) (data, error) {
	// A map would keep the last of two keys, which the request's decoder refuses.
	if failure := events.CheckJSON(raw); failure != nil {
		return nil, errors.New(failure.Message)
	}
	var d data
	decoder := json.NewDecoder(bytes.NewReader(raw))
	decoder.UseNumber()
	if decoder.Decode(&d) != nil || d == nil {
		return nil, fmt.Errorf("must hold the data of %s, which is an object", kind)
	}
	if _, wrapped := d[d.spelling("specversion")]; wrapped {
		return nil, errors.New("is a CloudEvent; `paddock send` takes those")
	}
	return d, nil
}

// request puts the flags that were given over the data, and decodes the result.
func (f *form) request(d data) (events.Request, error) {
	for _, field := range f.fields {
		if f.cmd.Flags().Changed(field.flag) {
			if err := field.set(d); err != nil {
				return nil, usagef("--%s: %w", field.flag, err)
			}
		}
	}
	raw, err := events.Encode(d)
	if err != nil {
		return nil, err
	}
	request, failure := decode(f.kind, raw)
	if failure == nil {
		return request, nil
	}
	for _, field := range f.fields {
		fromFile := f.cmd.Flags().Changed("file") && !f.cmd.Flags().Changed(field.flag)
		if failure.Details != nil && field.path != "" && !fromFile && strings.HasPrefix(failure.Details.Field, field.path) {
			return nil, usagef("%w (--%s)", failure, field.flag)
		}
	}
	return nil, usage(failure)
}
