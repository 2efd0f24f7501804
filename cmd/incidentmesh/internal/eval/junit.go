package eval

import (
	"encoding/xml"
	"fmt"
	"slices"
	"strings"
)

type junitSuite struct {
	XMLName  xml.Name    `xml:"testsuite"`
	Name     string      `xml:"name,attr"`
	Tests    int         `xml:"tests,attr"`
	Failures int         `xml:"failures,attr"`
	Cases    []junitCase `xml:"testcase"`
}

type junitCase struct {
	Name    string        `xml:"name,attr"`
	Class   string        `xml:"classname,attr"`
	Time    float64       `xml:"time,attr"`
	Failure *junitFailure `xml:"failure"`
	Output  string        `xml:"system-out"`
}

type junitFailure struct {
	Message string `xml:"message,attr"`
	Text    string `xml:",chardata"`
}

// JUnit returns the results as a JUnit report.
func JUnit(agent string, results []*Result) ([]byte, error) {
	suite := junitSuite{Name: agent, Tests: len(results)}
	for _, r := range results {
		c := junitCase{Name: r.Name, Class: agent, Time: r.Seconds, Output: strings.Join(r.Replies, "\n\n")}
		if len(r.Failures) > 0 {
			suite.Failures++
			c.Failure = &junitFailure{r.Failures[0], strings.Join(slices.Concat(r.Failures, r.Reasons), "\n")}
		}
		suite.Cases = append(suite.Cases, c)
	}
	report, err := xml.MarshalIndent(suite, "", "  ")
	return fmt.Appendf(nil, "%s%s\n", xml.Header, report), err
}
