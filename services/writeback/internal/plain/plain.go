// Package plain turns Markdown into text that reads well where nothing is rendered.
package plain

import (
	"fmt"
	"strings"

	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/parser"
	source "github.com/yuin/goldmark/text"
	"github.com/yuin/goldmark/util"

	"github.com/incidentmesh/incidentmesh/internal/text"
)

// maxDepth bounds nesting, since each level copies the text inside it.
const maxDepth = 16

// Tables and link definitions stay as written. Parsing them drops text, such as
// the line "[db-1]: down", and lets a small input fill the memory.
var grammar = parser.NewParser(
	parser.WithBlockParsers(parser.DefaultBlockParsers()...),
	parser.WithInlineParsers(parser.DefaultInlineParsers()...),
)

// Text drops the markup and keeps every word, link target and line of code.
// What looks like HTML stays as written: in a finding, <nil> is not a tag.
//
// The caller will show at most limit characters. Some inputs take the parser
// quadratic time, so what lies well beyond that is not parsed.
func Text(markdown string, limit int) string {
	markdown = text.Cut(markdown, 2*limit, " [cut]")
	r := renderer{source: []byte(markdown)}
	out := r.blocks(grammar.Parse(source.NewReader(r.source)), "\n\n", 0)
	if r.tooDeep {
		out = markdown
	}
	return strings.ToValidUTF8(strings.Trim(out, "\n"), "\uFFFD")
}

type renderer struct {
	source  []byte
	tooDeep bool
}

func (r *renderer) blocks(parent ast.Node, separator string, depth int) string {
	if r.tooDeep = r.tooDeep || depth > maxDepth; r.tooDeep {
		return ""
	}
	var out strings.Builder
	for i, node := 0, parent.FirstChild(); node != nil; i, node = i+1, node.NextSibling() {
		_, isList := node.(*ast.List)
		switch {
		case i == 0:
		case isList && !node.HasBlankPreviousLines():
			out.WriteString("\n") // A list stays with the line that introduces it.
		default:
			out.WriteString(separator)
		}
		part := r.block(node, depth+1)
		if list, ok := parent.(*ast.List); ok {
			bullet := "- "
			if list.IsOrdered() {
				bullet = fmt.Sprintf("%d. ", list.Start+i)
			}
			part = bullet + indent(part, strings.Repeat(" ", len(bullet)))[len(bullet):]
		}
		out.WriteString(part)
	}
	return out.String()
}

func (r *renderer) block(node ast.Node, depth int) string {
	switch n := node.(type) {
	case *ast.List, *ast.ListItem:
		return r.blocks(n, "\n", depth)
	case *ast.Blockquote:
		return indent(r.blocks(n, "\n\n", depth), "> ")
	case *ast.FencedCodeBlock, *ast.CodeBlock:
		return indent(strings.TrimRight(string(n.Lines().Value(r.source)), "\r\n"), "    ")
	case *ast.HTMLBlock:
		raw := string(n.Lines().Value(r.source))
		if n.HasClosure() {
			raw += string(n.ClosureLine.Value(r.source))
		}
		return strings.TrimRight(raw, "\r\n")
	case *ast.ThematicBreak:
		return "---"
	default:
		return r.inlines(n, depth)
	}
}

func (r *renderer) inlines(parent ast.Node, depth int) string {
	if r.tooDeep = r.tooDeep || depth > 2*maxDepth; r.tooDeep {
		return ""
	}
	var out strings.Builder
	for node := parent.FirstChild(); node != nil; node = node.NextSibling() {
		out.WriteString(r.inline(node, depth+1))
	}
	return out.String()
}

func (r *renderer) inline(node ast.Node, depth int) string {
	switch n := node.(type) {
	case *ast.Text:
		value := n.Value(r.source)
		if !n.IsRaw() {
			value = util.ResolveEntityNames(util.ResolveNumericReferences(util.UnescapePunctuations(value)))
		}
		if n.SoftLineBreak() || n.HardLineBreak() {
			return string(value) + "\n"
		}
		return string(value)
	case *ast.String:
		return string(n.Value)
	case *ast.RawHTML:
		return string(n.Segments.Value(r.source))
	case *ast.AutoLink:
		return string(n.Label(r.source))
	case *ast.Link:
		return labelled(r.inlines(n, depth), string(n.Destination))
	case *ast.Image:
		return labelled(r.inlines(n, depth), string(n.Destination))
	case *ast.Emphasis:
		return r.emphasis(n, r.inlines(n, depth))
	default:
		return r.inlines(n, depth)
	}
}

// emphasis keeps the marks of what is more likely code: __name__, or 2*3*4.
func (r *renderer) emphasis(n *ast.Emphasis, inner string) string {
	first, ok := n.FirstChild().(*ast.Text)
	if !ok || first.Segment.Start < n.Level {
		return inner
	}
	start := first.Segment.Start - n.Level
	marks := string(r.source[start:first.Segment.Start])
	midWord := start > 0 && util.IsAlphaNumeric(r.source[start-1])
	if midWord || (marks == "__" && !strings.Contains(inner, " ")) {
		return marks + inner + marks
	}
	return inner
}

func labelled(label, target string) string {
	if label == "" || label == target {
		return target
	}
	return label + " (" + target + ")"
}

func indent(lines, prefix string) string {
	return prefix + strings.ReplaceAll(lines, "\n", "\n"+prefix)
}
