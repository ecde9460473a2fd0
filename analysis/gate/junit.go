package gate

import (
	"cmp"
	"encoding/xml"
	"fmt"
)

type junitCounts struct {
	Name     string `xml:"name,attr"`
	Tests    int    `xml:"tests,attr"`
	Failures int    `xml:"failures,attr"`
	Errors   int    `xml:"errors,attr"`
	Skipped  int    `xml:"skipped,attr"`
}

type junitFile struct {
	XMLName xml.Name `xml:"testsuites"`
	junitCounts
	Suite junitSuite `xml:"testsuite"`
}

type junitSuite struct {
	junitCounts
	Cases []junitCase `xml:"testcase"`
}

type junitCase struct {
	Class   string        `xml:"classname,attr"`
	Name    string        `xml:"name,attr"`
	Failure *junitProblem `xml:"failure"`
	Error   *junitProblem `xml:"error"`
	Skipped *junitProblem `xml:"skipped"`
	Output  string        `xml:"system-out,omitempty"`
}

type junitProblem struct {
	Type    Verdict `xml:"type,attr,omitempty"`
	Message string  `xml:"message,attr"`
	Text    string  `xml:",chardata"`
}

// JUnit encodes the outcome as one suite, with a test case for each check.
func (o Outcome) JUnit(suite string) ([]byte, error) {
	counts := junitCounts{suite, len(o), o.Count(Unmet), o.Count(Undecided) + o.Count(NotRun), o.Count(Skipped)}
	file := junitFile{junitCounts: counts, Suite: junitSuite{junitCounts: counts}}
	for _, c := range o {
		// Viewers split a class at its dots, which a profile's name is full of.
		one := junitCase{Class: suite, Name: fmt.Sprintf("%s: %s (line %d)", cmp.Or(c.Profile, "no profile"), c.Limit, c.Limit.Line)}
		problem := &junitProblem{c.Verdict, fmt.Sprintf("%s: %s", c.Verdict, c.Detail), c.String()}
		switch c.Verdict {
		case Met:
			one.Output = c.Detail
		case Unmet:
			one.Failure = problem
		case Skipped:
			one.Skipped = &junitProblem{Message: c.Detail}
		default:
			one.Error = problem
		}
		file.Suite.Cases = append(file.Suite.Cases, one)
	}
	encoded, err := xml.MarshalIndent(file, "", "  ")
	return fmt.Appendf(nil, "%s%s\n", xml.Header, encoded), err
}
