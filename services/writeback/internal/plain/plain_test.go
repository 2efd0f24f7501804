package plain

import (
	"strings"
	"testing"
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
