package main

import (
	"fmt"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// docTools are the programs that the manual may call besides pqlab. They are never run.
var docTools = strings.Fields(`. apt apt-get cat cd chmod command cp curl diff dpkg echo eval exec export git grep gzip head install
	jq kill less ln ls man mergecap micromamba mkdir modprobe mv openssl rm sha256sum source sysctl tail tar tcpdump tee tshark
	ulimit uname unshare zstd`)

// docVariables are the shell variables that a call of pqlab may use. It also has them in its environment.
var docVariables = map[string]string{
	"PWD": ".", "grid": "paper.yaml", "shards": "8", "out": "results/paper",
	"SLURM_ARRAY_TASK_ID": "2", "SLURM_ARRAY_TASK_MIN": "1", "SLURM_ARRAY_TASK_MAX": "8", "SLURM_ARRAY_TASK_STEP": "1", "SLURM_ARRAY_TASK_COUNT": "8",
}

// shellCall is one program of a command line.
type shellCall struct {
	words []string
	// saveAs is the file after a ">".
	saveAs string
}

var (
	shellLookUp       = regexp.MustCompile(`\$\(command -v (\w+)\)`)
	shellSubstitution = regexp.MustCompile(`[$<]\(([^()]*)\)`)
	shellToken        = regexp.MustCompile(`#.*|\d?>&\d|\d?>>?|[|&;()]+|(?:'[^']*'|"[^"]*"|[^\s|&;()>'"])+|\S`)
	shellQuoted       = regexp.MustCompile(`'[^']*'|"[^"]*"`)
	shellAssignment   = regexp.MustCompile(`^\w+=`)
)

// shellCalls splits a line as far as the manual needs. A real shell would run whatever a page says.
func shellCalls(line string) (calls []shellCall, err error) {
	line = shellLookUp.ReplaceAllString(line, "$1")
	for _, inner := range shellSubstitution.FindAllStringSubmatch(line, -1) {
		line = inner[1] + ";" + strings.Replace(line, inner[0], "output", 1)
	}
	var call shellCall
	var redirect string
	end := func() {
		if len(call.words) > 0 {
			calls = append(calls, call)
		}
		call = shellCall{}
	}
	for _, token := range shellToken.FindAllString(line, -1) {
		word := shellQuoted.ReplaceAllStringFunc(token, func(quoted string) string { return quoted[1 : len(quoted)-1] })
		switch bare := strings.TrimLeft(token, "0123456789"); {
		case token == `"` || token == "'":
			return nil, fmt.Errorf("a %s is not closed", token)
		case token[0] == '#' || strings.HasPrefix(bare, ">&"):
		case strings.Trim(token, "|&;()") == "":
			end()
		case strings.HasPrefix(bare, ">"):
			redirect = token
		case redirect == ">":
			call.saveAs, redirect = word, ""
		case redirect != "":
			redirect = ""
		default:
			call.words = append(call.words, word)
		}
	}
	end()
	return calls, nil
}

// unwrapped returns a call's program and arguments, past sudo, env, time and their settings.
func unwrapped(words []string) []string {
	for len(words) > 0 {
		switch word := words[0]; {
		case word == "-u" && len(words) > 1:
			words = words[2:]
		case slices.Contains([]string{"sudo", "env", "time"}, word), strings.HasPrefix(word, "-"), shellAssignment.MatchString(word):
			words = words[1:]
		default:
			return words
		}
	}
	return nil
}

// pqlabArguments finds a call of pqlab, also where another program makes it.
func pqlabArguments(words []string) (args []string, found bool) {
	for i, word := range words {
		if path.Base(word) == "pqlab" && (i == 0 || i+1 < len(words) && newApp().Command(words[i+1]) != nil) {
			return words[i+1:], true
		}
	}
	return nil, false
}

func expandDocVariables(args []string) (expanded []string, err error) {
	for _, arg := range args {
		expanded = append(expanded, os.Expand(arg, func(name string) string {
			if docVariables[name] == "" {
				err = fmt.Errorf("$%s has no value; write one in its place, or add it to docVariables", name)
			}
			return docVariables[name]
		}))
	}
	return expanded, err
}

var checkoutFile = regexp.MustCompile(`^(\./)?(scripts|examples|docs|cmd|\.ci)/[\w./*-]*$|^[\w/-]+/\w+\.go$`)

// checkOtherProgram checks what it can of a call without running it.
func checkOtherProgram(words []string) error {
	for _, word := range words {
		if checkoutFile.MatchString(word) && !inCheckout(strings.TrimSuffix(word, "...")) {
			return fmt.Errorf("there is no %s in the checkout", word)
		}
	}
	switch program := words[0]; {
	case program == "make":
		return checkMakeTargets(words[1:])
	case program == "go" || strings.HasSuffix(program, ".test"):
		return checkGoCall(words)
	case checkoutFile.MatchString(program):
		if info, err := os.Stat(checkoutPath(program)); err != nil || info.Mode()&0o100 == 0 {
			return fmt.Errorf("%s is not executable", program)
		}
	case path.Dir(program) == "bin" && inCheckout("scripts/"+path.Base(program)): // built from that folder
	case !slices.Contains(docTools, program):
		return fmt.Errorf("%q is no known program; if this is output, fence it as ```text, or else add the program to docTools", program)
	}
	return nil
}

func checkMakeTargets(args []string) error {
	makefile, err := os.ReadFile(checkoutPath("Makefile"))
	for _, target := range args {
		rule := regexp.MustCompile(`(?m)^([\w-]+ )*` + regexp.QuoteMeta(target) + `( [\w-]+)*:($|[^=])`)
		if err == nil && !shellAssignment.MatchString(target) && !strings.HasPrefix(target, "-") && !rule.Match(makefile) {
			return fmt.Errorf("the Makefile has no target %s", target)
		}
	}
	return err
}

var goTestFunction = regexp.MustCompile(`(?m)^func ((?:Test|Benchmark|Fuzz)\w*)`)

// checkGoCall wants each package to exist, and each pattern to match one of its tests.
// A program such as lab.test is taken for the tests of ./lab.
func checkGoCall(words []string) error {
	var functions []string
	for _, word := range words {
		dir := strings.TrimSuffix(strings.TrimSuffix(word, "..."), ".test")
		if !strings.HasPrefix(word, "./") {
			continue
		} else if !inCheckout(dir) {
			return fmt.Errorf("there is no package %s", word)
		}
		files, _ := filepath.Glob(filepath.Join(checkoutPath(dir), "*_test.go")) // inCheckout has tried the pattern
		for _, file := range files {
			source, err := os.ReadFile(file)
			if err != nil {
				return err
			}
			for _, match := range goTestFunction.FindAllSubmatch(source, -1) {
				functions = append(functions, string(match[1]))
			}
		}
	}
	for i, value := range words[1:] {
		if flag := strings.Replace(words[i], "-test.", "-", 1); !slices.Contains([]string{"-run", "-bench", "-fuzz"}, flag) || value == "^$" || value == "NONE" {
			continue
		}
		top, _, _ := strings.Cut(value, "/")
		if pattern, err := regexp.Compile(top); err != nil || !slices.ContainsFunc(functions, pattern.MatchString) {
			return fmt.Errorf("%s %s matches nothing in that package", words[i], value)
		}
	}
	return nil
}

func TestDocsShellLinesAreSplit(t *testing.T) {
	for line, want := range map[string]string{
		`sudo a -b 'c | d' | e "f"g > h 2>&1 # i; j`: `[{[sudo a -b c | d] } {[e fg] h}]`,
		`(cd a && b) 2> c`:                           `[{[cd a] } {[b] }]`,
		`eval "$(a b)"; "$(command -v c)" d`:         `[{[a b] } {[eval output] } {[c d] }]`,
	} {
		if calls, err := shellCalls(line); err != nil || fmt.Sprint(calls) != want {
			t.Errorf("%s gave %v and %v, want %s", line, calls, err, want)
		}
	}
	for _, line := range []string{"pqlb doctor", "make tset", "scripts/absent.sh", "docs/start.md", "go test ./lab -run Absent", "go test ./absent"} {
		if checkOtherProgram(strings.Fields(line)) == nil {
			t.Errorf("%q passes", line)
		}
	}
}
