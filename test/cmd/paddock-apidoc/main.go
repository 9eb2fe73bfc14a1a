// Command paddock-apidoc writes the generated API documents. Run it from the repository's root.
package main

import (
	"log"
	"os"
	"path/filepath"

	"github.com/paddock-project/paddock/test/apidoc"
)

func main() {
	if err := write(); err != nil {
		log.Fatal(err)
	}
}

func write() error {
	files, err := apidoc.Generate(".")
	if err != nil {
		return err
	}
	if err := os.RemoveAll(apidoc.SchemaDir); err != nil {
		return err
	}
	for name, content := range files {
		if err := os.MkdirAll(filepath.Dir(name), 0o755); err != nil {
			return err
		}
		if err := os.WriteFile(name, content, 0o644); err != nil {
			return err
		}
	}
	return nil
}
