package main

import (
	"cmp"
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/paddock-project/paddock/pkg/ledger"
)

var update = flag.Bool("update", false, "add new fields to the list of the ledger's format")

// A field that is renamed, moved or retyped would be read as empty from every ledger that users have.
func TestRecordsKeepEveryFieldOfTheirFormat(t *testing.T) {
	var fields []string
	for _, kind := range ledger.Kinds() {
		fields = append(fields, fieldsOf(kind, ledger.RecordType(kind))...)
	}
	file := fmt.Sprintf("testdata/format-%d.txt", ledger.Format)
	text, err := os.ReadFile(file)
	require.NoError(t, err)
	listed := strings.FieldsFunc(string(text), func(r rune) bool { return r == '\n' })
	require.Empty(t, without(listed, fields), "stored records have these; dropping one takes a new format and a migration")
	if *update {
		slices.Sort(fields)
		require.NoError(t, os.WriteFile(file, []byte(strings.Join(fields, "\n")+"\n"), 0o600))
		return
	}
	assert.Empty(t, without(fields, listed), "run: go test ./cmd/paddock -run Format -update")
}

func without(all, others []string) []string {
	return slices.DeleteFunc(slices.Clone(all), func(field string) bool { return slices.Contains(others, field) })
}

// fieldsOf lists the leaves of a type's JSON, as "path type".
func fieldsOf(path string, t reflect.Type) []string {
	switch kind := t.Kind(); {
	case t == reflect.TypeFor[time.Time]():
		return []string{path + " time"}
	case t == reflect.TypeFor[json.RawMessage]():
		return []string{path + " json"}
	case kind == reflect.Pointer:
		return fieldsOf(path, t.Elem())
	case kind == reflect.Slice:
		return fieldsOf(path+"[]", t.Elem())
	case kind == reflect.Map:
		return fieldsOf(path+".*", t.Elem())
	case kind != reflect.Struct:
		return []string{path + " " + kind.String()}
	}
	var fields []string
	for field := range t.Fields() {
		switch name, _, _ := strings.Cut(field.Tag.Get("json"), ","); {
		case field.Anonymous && name == "":
			fields = append(fields, fieldsOf(path, field.Type)...)
		case field.IsExported() && name != "-":
			fields = append(fields, fieldsOf(path+"."+cmp.Or(name, field.Name), field.Type)...)
		}
	}
	return fields
}
