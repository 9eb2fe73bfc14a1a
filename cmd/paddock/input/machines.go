package input

import (
	"bytes"
	"encoding/json"
	"slices"
	"strconv"
	"strings"
)

// Machines returns the data of one node.add for each machine in a table, or in
// a YAML or JSON list. A table may have the ignored columns beside the known ones.
func (f File) Machines(ignored []string) ([]Document, error) {
	if f.is(".csv", ".tsv") {
		return f.fromTable(ignored)
	}
	documents, err := f.Documents()
	// YAML reads a table as one long piece of text.
	if err != nil || (len(documents) == 1 && documents[0].JSON[0] == '"' && !f.isList()) {
		if _, tableErr := f.table(); tableErr == nil || (err == nil && !f.is(".yaml", ".yml", ".json")) {
			return f.fromTable(ignored)
		}
	}
	if err != nil {
		return nil, err
	}
	if len(documents) == 1 {
		documents = unwrap(documents[0])
	}
	for i, document := range documents {
		if first := document.JSON[0]; first != '{' && first != '[' {
			documents[i].JSON = slices.Concat([]byte(`{"nodeName":`), document.JSON, []byte("}"))
		}
	}
	return documents, nil
}

func (f File) isList() bool {
	text, _ := f.Text() // it has been read once
	return bytes.HasPrefix(bytes.TrimSpace(text), []byte("[")) || bytes.Contains(append([]byte("\n"), text...), []byte("\n- "))
}

// unwrap takes the list out of {"nodes": [...]}.
func unwrap(document Document) []Document {
	var wrapper map[string][]json.RawMessage
	if json.Unmarshal(document.JSON, &wrapper) != nil || len(wrapper) != 1 {
		return []Document{document}
	}
	var documents []Document
	for key, items := range wrapper {
		if !slices.Contains([]string{"nodes", "machines", "items"}, strings.ToLower(key)) || len(items) == 0 {
			return []Document{document}
		}
		for i, item := range items {
			documents = append(documents, Document{document.Place + ": " + key + "[" + strconv.Itoa(i) + "]", item})
		}
	}
	return documents
}
