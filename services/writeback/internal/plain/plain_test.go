package plain

import (
	"strings"
	"testing"
	"unicode/utf8"
)

func TestText(t *testing.T) {
	for markdown, want := range map[string]string{
		"# Verdict\n**Pool** is *full*, see `db_pool`.":                             "Verdict\n\nPool is full, see db_pool.",
		"```go\nif a < b {\n\t**x**\n}\n```":                                        "    if a < b {\n    \t**x**\n    }",
		"3. one\n4. two\n   - nested\n-":                                            "3. one\n4. two\n   - nested\n- ",
		"Causes:\n- a\n- b":                                                         "Causes:\n- a\n- b",
		"[graph](https://g.example/a_b) <https://x.example> ![](https://i.example)": "graph (https://g.example/a_b) https://x.example https://i.example",
		"| pod | state |\n|---|---|\n| web-1 | **down** |":                          "| pod | state |\n|---|---|\n| web-1 | down |",
		"[ERROR]: OOMKilled\n[db-1]: down":                                          "[ERROR]: OOMKilled\n[db-1]: down",
		"|a|\n|-|\n|`ps | grep x`|":                                                 "|a|\n|-|\n|ps | grep x|",
		"> said\n> this":                                                            "> said\n> this",
		"got <nil> &amp; \\*stars\\*":                                               "got <nil> & *stars*",
		"__init__ took 2*3*4 s in my_long_module":                                   "__init__ took 2*3*4 s in my_long_module",
		"<details>\nraw\n</details>":                                                "<details>\nraw\n</details>",
		"one\r\ntwo":                                                                "one\ntwo",
		strings.Repeat("> ", 40) + "deep":                                           strings.Repeat("> ", 40) + "deep",
	} {
		if got := Text(markdown, 1000); got != want {
			t.Errorf("%q\n got %q\nwant %q", markdown, got, want)
		}
	}
}

func FuzzText(f *testing.F) {
	f.Add("# A\n\n- **b** [c](d) `e`\n  1. ![f](g)\n\n> h &amp; <i>\n\n| j |\n|---|\n\n```\nk\n```")
	f.Fuzz(func(t *testing.T, markdown string) {
		if got := Text(markdown, 1000); utf8.ValidString(markdown) && !utf8.ValidString(got) {
			t.Errorf("it became %q", got)
		}
	})
}
