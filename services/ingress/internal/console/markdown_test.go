package console

import (
	"strings"
	"testing"

	"github.com/incidentmesh/incidentmesh/internal/testkit"
)

func TestMarkdownMakesNoElementOfItsOwnChoosing(t *testing.T) {
	for source, want := range map[string]string{
		"**a** <nil>\n\n<script>x</script>":    "<p><strong>a</strong> &lt;nil&gt;</p>\n<p>&lt;script&gt;x&lt;/script&gt;</p>\n",
		`![plot](https://g.example/"p.png)`:    `<p><a href="https://g.example/%22p.png">Image: plot</a></p>` + "\n",
		"[a](javascript:x) ![b](javascript:x)": `<p><a href="">a</a> <a href="">Image: b</a></p>` + "\n",
		"<b>" + strings.Repeat("|", 40):        "<pre>&lt;b&gt;" + strings.Repeat("|", 40) + "</pre>",
	} {
		var got strings.Builder
		if testkit.Must(t, render(&got, []byte(source))); got.String() != want {
			t.Errorf("%q became %q", source, &got)
		}
	}
}
