package lab

import (
	"math"
	"strings"
	"testing"
)

func TestValidateNamesTheSetting(t *testing.T) {
	for want, config := range map[string]Config{
		`link "auto"`:       {Link: "auto"},
		`layout "star"`:     {Link: Netem, Layout: "star"},
		"needs the netem":   {Link: Builtin, Layout: Direct},
		"MTU 100":           {Link: Builtin, MTU: 100},
		"initcwnd -1":       {Link: Builtin, InitCwnd: -1},
		"delay -1ns":        {Link: Builtin, ToServer: Impairment{Delay: -1}},
		"loss 2":            {Link: Builtin, ToClient: Impairment{Loss: 2}},
		"path MTU 100":      {Link: Builtin, PathMTU: 100},
		"MTU of 1200":       {Link: Builtin, PathMTU: 1200, IPv6: true},
		`middlebox "x"`:     {Link: Builtin, Middlebox: "x"},
		"use layout routed": {Link: Netem, Layout: Direct, PathMTU: 1280},
		"jitter 2ns":        {Link: Builtin, ToClient: Impairment{Delay: 1, Jitter: 2}},
		"reorder 2":         {Link: Builtin, ToClient: Impairment{Delay: 1, Reorder: 2}},
		"give a delay":      {Link: Builtin, ToClient: Impairment{Reorder: 0.1}},
		"burst 0.5":         {Link: Builtin, ToClient: Impairment{Burst: 0.5}},
		"more than 75%":     {Link: Builtin, ToClient: Impairment{Burst: 3, Loss: 0.8}},
		"rate -1":           {Link: Builtin, ToClient: Impairment{Rate: -1}},
		"queue -1":          {Link: Builtin, ToClient: Impairment{Queue: -1}},
		"exceed the rate":   {Link: Netem, ToClient: Impairment{Delay: 1, Reorder: 0.1, Rate: 1e6}},
		"loss NaN":          {Link: Builtin, ToClient: Impairment{Loss: math.NaN()}},
	} {
		if err := config.Validate(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestParseDrops(t *testing.T) {
	rules, err := ParseDrops("syn@1, synack@2,server-data:3@2,client-ack:0,server-fin,client-rst")
	var spelled []string
	for _, rule := range rules {
		spelled = append(spelled, rule.String())
	}
	if got := strings.Join(spelled, ","); err != nil || got != "syn,synack@2,server-data:3@2,client-ack:0,server-fin,client-rst" {
		t.Errorf("got %s, %v", got, err)
	}
	if rules, err := ParseDrops(""); rules != nil || err != nil {
		t.Errorf("an empty text gave %v, %v", rules, err)
	}
	for text, want := range map[string]string{
		"sin": "use syn", "other": "use syn", "syn,": `drop ""`, "syn:2": "syn@2", "syn@0": "from 1", "syn@": "from 1",
		"server-data": "server-data:3", "client-data:0": "from 1", "client-ack:-1": "bytes",
	} {
		if _, err := ParseDrops(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", text, err, want)
		}
	}
}
