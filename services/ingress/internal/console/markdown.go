package console

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"slices"

	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/extension"
	"github.com/yuin/goldmark/parser"
	"github.com/yuin/goldmark/renderer"
	"github.com/yuin/goldmark/renderer/html"
	"github.com/yuin/goldmark/util"
)

const (
	// Some inputs take the parser quadratic time, so a longer text is shown as it is.
	maxMarkdownBytes = 32 << 10
	// A table's short rows are padded, so a wide one could fill the memory.
	maxColumns = 32
)

// serveMarkdown answers with the body as HTML.
func serveMarkdown(w http.ResponseWriter, r *http.Request) {
	source, _ := io.ReadAll(r.Body) // It is in memory by now.
	w.Header().Set("Content-Type", "text/plain; charset=utf-8")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	_ = render(w, source) // Only writing can fail.
}

func render(w io.Writer, source []byte) error {
	wide := slices.ContainsFunc(bytes.Split(source, []byte("\n")), func(line []byte) bool { return bytes.Count(line, []byte("|")) > maxColumns })
	if len(source) > maxMarkdownBytes || wide {
		_, err := fmt.Fprintf(w, "<pre>%s</pre>", util.EscapeHTML(source))
		return err
	}
	return markdown.Convert(source, w)
}

var markdown = newMarkdown()

// newMarkdown keeps what looks like HTML as text, and makes a link of an image.
func newMarkdown() goldmark.Markdown {
	isHTML := func(p util.PrioritizedValue) bool {
		return p.Value == parser.NewHTMLBlockParser() || p.Value == parser.NewRawHTMLParser()
	}
	return goldmark.New(
		goldmark.WithParser(parser.NewParser(
			parser.WithBlockParsers(slices.DeleteFunc(parser.DefaultBlockParsers(), isHTML)...),
			parser.WithInlineParsers(slices.DeleteFunc(parser.DefaultInlineParsers(), isHTML)...))),
		goldmark.WithExtensions(extension.NewTable(extension.WithTableCellAlignMethod(extension.TableCellAlignNone)), extension.Linkify),
		goldmark.WithRendererOptions(html.WithHardWraps(), renderer.WithNodeRenderers(util.Prioritized(imagesAsLinks{}, 0))))
}

type imagesAsLinks struct{}

func (imagesAsLinks) RegisterFuncs(register renderer.NodeRendererFuncRegisterer) {
	register.Register(ast.KindImage, func(w util.BufWriter, _ []byte, node ast.Node, entering bool) (ast.WalkStatus, error) {
		tag := "</a>"
		if entering {
			target := util.URLEscape(node.(*ast.Image).Destination, true)
			if html.IsDangerousURL(target) {
				target = nil
			}
			tag = fmt.Sprintf(`<a href="%s">Image: `, util.EscapeHTML(target))
		}
		_, err := w.WriteString(tag)
		return ast.WalkContinue, err
	})
}
