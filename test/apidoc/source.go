package apidoc

import (
	"go/ast"
	"go/parser"
	"go/token"
	"path/filepath"
	"strconv"
	"strings"
)

// source is what reflection cannot see.
type source struct {
	// comments are keyed by "package.Type" and "package.Type.Field".
	comments map[string]string
	// constants holds the values declared for each "package.Type".
	constants map[string][]any
}

func readSource(dirs ...string) (*source, error) {
	s := &source{comments: map[string]string{}, constants: map[string][]any{}}
	for _, dir := range dirs {
		names, err := filepath.Glob(filepath.Join(dir, "*.go"))
		if err != nil {
			return nil, err
		}
		for _, name := range names {
			if strings.HasSuffix(name, "_test.go") {
				continue
			}
			file, err := parser.ParseFile(token.NewFileSet(), name, nil, parser.ParseComments|parser.SkipObjectResolution)
			if err != nil {
				return nil, err
			}
			for _, declaration := range file.Decls {
				if general, ok := declaration.(*ast.GenDecl); ok {
					s.read(file.Name.Name+".", general)
				}
			}
		}
	}
	return s, nil
}

func (s *source) read(prefix string, declaration *ast.GenDecl) {
	for _, spec := range declaration.Specs {
		switch spec := spec.(type) {
		case *ast.TypeSpec:
			s.readType(prefix+spec.Name.Name, declaration.Doc, spec.Type)
		case *ast.ValueSpec:
			typ, named := spec.Type.(*ast.Ident)
			if !named || declaration.Tok != token.CONST {
				continue
			}
			if literal, ok := spec.Values[0].(*ast.BasicLit); ok {
				if value, err := strconv.Unquote(literal.Value); err == nil {
					s.constants[prefix+typ.Name] = append(s.constants[prefix+typ.Name], value)
				}
			}
		}
	}
}

func (s *source) readType(name string, comment *ast.CommentGroup, typ ast.Expr) {
	oneLine := func(comment *ast.CommentGroup) string { return strings.Join(strings.Fields(comment.Text()), " ") }
	s.comments[name] = oneLine(comment)
	if structure, ok := typ.(*ast.StructType); ok {
		for _, field := range structure.Fields.List {
			for _, id := range field.Names {
				s.comments[name+"."+id.Name] = oneLine(field.Doc)
			}
		}
	}
}
