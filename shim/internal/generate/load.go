package main

import (
	"fmt"
	"go/ast"
	"go/build"
	"go/parser"
	"go/token"
	"path"
	"path/filepath"
	"strconv"
	"strings"
)

// A source is the top level of one of Belay's packages. Syntax is enough: each
// exported name means the same in the shim, so a signature can be copied as it is.
type source struct {
	name  string
	decls map[string]*decl
}

// A decl declares one name, exported or not.
type decl struct {
	name       string
	kind       token.Token    // CONST, VAR, TYPE or FUNC
	typeParams *ast.FieldList // nil unless generic
	typ        ast.Expr       // of a TYPE or FUNC
	doc        *ast.CommentGroup
	imports    map[string]string // of its file: the path for each name
}

func load(dir string) (*source, error) {
	pkg, err := build.ImportDir(dir, 0)
	if err != nil {
		return nil, err
	}
	src := &source{name: pkg.Name, decls: map[string]*decl{}}
	for _, name := range pkg.GoFiles {
		file, err := parser.ParseFile(token.NewFileSet(), filepath.Join(dir, name), nil, parser.ParseComments|parser.SkipObjectResolution)
		if err != nil {
			return nil, err
		}
		imports, err := importsOf(file)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", name, err)
		}
		for _, d := range declsOf(file) {
			d.imports = imports
			src.decls[d.name] = d
		}
	}
	return src, nil
}

func importsOf(file *ast.File) (map[string]string, error) {
	imports := map[string]string{}
	for _, spec := range file.Imports {
		importPath, err := strconv.Unquote(spec.Path.Value)
		if err != nil {
			return nil, err
		}
		name := path.Base(importPath)
		if spec.Name != nil {
			name = spec.Name.Name
		}
		imports[name] = importPath
	}
	return imports, nil
}

// declsOf leaves methods out, since an alias brings them along.
func declsOf(file *ast.File) []*decl {
	var decls []*decl
	for _, node := range file.Decls {
		switch node := node.(type) {
		case *ast.FuncDecl:
			if node.Recv == nil {
				decls = append(decls, &decl{name: node.Name.Name, kind: token.FUNC, typeParams: node.Type.TypeParams, typ: node.Type, doc: node.Doc})
			}
		case *ast.GenDecl:
			decls = append(decls, declsOfGroup(node)...)
		}
	}
	return decls
}

func declsOfGroup(group *ast.GenDecl) []*decl {
	docOf := func(own *ast.CommentGroup) *ast.CommentGroup {
		if own != nil {
			return own
		}
		return group.Doc
	}
	var decls []*decl
	for _, spec := range group.Specs {
		switch spec := spec.(type) {
		case *ast.TypeSpec:
			decls = append(decls, &decl{name: spec.Name.Name, kind: token.TYPE, typeParams: spec.TypeParams, typ: spec.Type, doc: docOf(spec.Doc)})
		case *ast.ValueSpec:
			for _, name := range spec.Names {
				decls = append(decls, &decl{name: name.Name, kind: group.Tok, doc: docOf(spec.Doc)})
			}
		}
	}
	return decls
}

// deprecation returns the paragraph that marks d as deprecated, if it has one.
func (d *decl) deprecation() string {
	for paragraph := range strings.SplitSeq(d.doc.Text(), "\n\n") {
		if strings.HasPrefix(paragraph, "Deprecated: ") {
			return strings.TrimSpace(paragraph)
		}
	}
	return ""
}
