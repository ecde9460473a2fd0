package secret

import "testing"

func TestMaskKeepsOnlyPlainWords(t *testing.T) {
	argv := []string{"/bin/sh", "-c", "curl -u me:swordfish --connect-to ::host"}
	for output, want := range map[string]string{
		"curl: (60) SSL certificate problem: unable to get local issuer certificate": "",
		"ConnectionRefusedError: [Errno 111] Connection refused":                     "",
		"the login swordfish was refused":                                            "the login *** was refused",
		"ValueError: Invalid header value 'X-Key: FILE-FAKE-TOKEN'":                  "ValueError: Invalid header value '***: ***'",
		"> Authorization: Bearer opensesame":                                         "> Authorization: Bearer ***",
		"cannot get https://host/?key=abc, or ghp_a1B2c3, or 123456.":                "cannot get ***, or ***, or ***.",
	} {
		if want == "" {
			want = output
		}
		if got := Mask(output, argv); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
