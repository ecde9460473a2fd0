package response

import "testing"

func TestHTTP3FindsTheFinalStatus(t *testing.T) {
	for stream, want := range map[string][2]int{
		"\x01\x09\x00\x00\xd9":                                 {200, 5},
		"\x01\x04\x00\x00\xff\x08":                             {500, 6},
		"\x01\x03\x00\x00\xd8":                                 {0, 0}, // 103
		"\x01\x03\x00\x00\xd8\x21\x01x\x01\x03\x00\x00\xdb":    {404, 13},
		"\x01\x08\x00\x00\x5f\x09\x03418":                      {418, 10},
		"\x01\x07\x00\x00\x5f\x09\x82\x64\x02":                 {302, 9}, // in Huffman's code
		"\x01\x0f\x00\x00\x27\x00:status\x03201":               {201, 17},
		"\x01\x03\x02\x00\x80":                                 {0, 5}, // in the dynamic table
		"\x01\x08\x00\x00\x5f\x09\x0341":                       {0, 0},
		"\x21\xff\xff\xff\xff\xff\xff\xff\xff\x01\x03\x00\x00": {0, 0},
	} {
		if status, end := HTTP3([]byte(stream)); [2]int{status, end} != want {
			t.Errorf("%q: status %d after %d bytes, want %v", stream, status, end, want)
		}
	}
}
