package limit

import (
	"flag"
	"fmt"
	"go/ast"
	"go/constant"
	"go/importer"
	"go/parser"
	"go/token"
	"go/types"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/dustin/go-humanize"
)

var update = flag.Bool("update", false, "rewrite the tables in docs/limits.md")

const (
	manual = "../../docs/limits.md"
	marker = "<!-- From here on, written by: go test ./internal/limit -update -->\n"
)

type section struct{ file, title string }

var sections = []section{
	{"data.go", "Keys, values and transactions"},
	{"types.go", "Rows and pages"},
	{"graph.go", "The graph"},
	{"store.go", "The store"},
	{"api.go", "The HTTP API"},
	{"member.go", "Members and connections"},
	{"wire.go", "Frames and sync"},
	{"spread.go", "Live spread"},
}

func TestTheManualNamesEveryLimit(t *testing.T) {
	page, err := os.ReadFile(manual)
	if err != nil {
		t.Fatal(err)
	}
	prose, have, _ := strings.Cut(string(page), marker)
	want := tables(t)
	if *update {
		if err := os.WriteFile(manual, []byte(prose+marker+want), 0o644); err != nil {
			t.Fatal(err)
		}
	} else if have != want {
		t.Error("docs/limits.md is out of date; run go test ./internal/limit -update")
	}
}

func tables(t *testing.T) string {
	names, _ := filepath.Glob("*.go")
	for _, name := range names {
		if !strings.HasSuffix(name, "_test.go") && !slices.ContainsFunc(sections, func(s section) bool { return s.file == name }) {
			t.Fatalf("%s has no section", name)
		}
	}
	fset := token.NewFileSet()
	var files []*ast.File
	for _, s := range sections {
		f, err := parser.ParseFile(fset, s.file, nil, parser.ParseComments)
		if err != nil {
			t.Fatal(err)
		}
		files = append(files, f)
	}
	pkg, err := (&types.Config{Importer: importer.ForCompiler(fset, "source", nil)}).Check("limit", fset, files, nil)
	if err != nil {
		t.Fatal(err)
	}
	var out strings.Builder
	for i, f := range files {
		fmt.Fprintf(&out, "\n## %s\n\n| Limit | Value | Meaning |\n|---|---|---|\n", sections[i].title)
		for node := range ast.Preorder(f) {
			if spec, ok := node.(*ast.ValueSpec); ok {
				c := pkg.Scope().Lookup(spec.Names[0].Name).(*types.Const)
				meaning := strings.TrimPrefix(strings.Join(strings.Fields(spec.Doc.Text()), " "), c.Name()+" ")
				if meaning == "" {
					meaning = "See the row above."
				}
				fmt.Fprintf(&out, "| %s | %s | %s |\n", c.Name(), show(c), strings.ToUpper(meaning[:1])+meaning[1:])
			}
		}
	}
	return out.String()
}

func show(c *types.Const) string {
	n, _ := constant.Int64Val(c.Val())
	if c.Type().String() == "time.Duration" {
		return strings.NewReplacer("h0m0s", " h", "m0s", " min", "s", " s").Replace(time.Duration(n).String())
	}
	if !strings.HasSuffix(c.Name(), "Bytes") && !strings.HasSuffix(c.Name(), "Memory") && !strings.HasSuffix(c.Name(), "InFlight") {
		return humanize.Comma(n)
	}
	unit := 0
	for ; n >= 1024 && n%1024 == 0; n /= 1024 {
		unit++
	}
	return humanize.Comma(n) + " " + [...]string{"B", "KiB", "MiB", "GiB"}[unit]
}
