package apidoc

import (
	"encoding/json"
	"os"
	"path/filepath"

	"github.com/google/jsonschema-go/jsonschema"
)

// Check returns why JSON does not fit the schema in a generated file, or nil.
func Check(root, schemaFile string, data []byte) error {
	text, err := os.ReadFile(filepath.Join(root, schemaFile))
	if err != nil {
		return err
	}
	var s jsonschema.Schema
	if err := json.Unmarshal(text, &s); err != nil {
		return err
	}
	resolved, err := s.Resolve(nil)
	if err != nil {
		return err
	}
	var value any
	if err := json.Unmarshal(data, &value); err != nil {
		return err
	}
	return resolved.Validate(value)
}
