package capture_test

import (
	"testing"
	"time"

	"github.com/pqlab/pqlab/capture"
)

// Connections that are over are explained in batches, on another goroutine, while late packets may still come.
func TestFinishedConnectionsAreExplainedAlikeInACrowd(t *testing.T) {
	const count = 1500
	for _, lag := range []int{0, 100, 160, 300} {
		talk := connect(1, 2).exchange()
		talk.close()
		last := len(talk.packets)
		talk.wait(time.Second).put(client, ack, 0, nil)
		want, alike := talk.only(t), 0
		analyzer := capture.NewAnalyzer(func(c *capture.Connection) {
			if c.TLS.Complete && c.FirstByte == want.FirstByte && c.Breakdown.Total == want.Breakdown.Total && c.C2S == want.C2S && c.S2C == want.S2C {
				alike++
			}
		})
		for host := range count + lag {
			if host < count {
				addFrom(analyzer, host, talk.packets[:last])
			}
			if host >= lag {
				addFrom(analyzer, host-lag, talk.packets[last:])
			}
		}
		analyzer.Finish()
		equal(t, "connections like the lone one", alike, count)
	}
}
