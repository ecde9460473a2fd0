package capture_test

import (
	"encoding/binary"
	"testing"
	"time"
)

func TestAProxysQuickACKDoesNotMakeThePathBehindItABusyServer(t *testing.T) {
	for opening, want := range map[time.Duration][]string{0: nil, 120 * ms: {"server-busy", "path-delay"}} {
		talk := &talk{first: [2]uint32{1, 2}}
		talk.put(client, syn, -1, nil)
		talk.wait(opening).put(server, syn|ack, -1, nil)
		talk.say(client, nil, []byte("ask"))
		talk.say(server, nil)
		talk.wait(125*ms).say(server, []byte("answer"))
		talk.close()
		waits := talk.only(t).Breakdown.Waits
		equal(t, opening.String(), waits[len(waits)-1].Alternatives, want)
	}
}

func TestAnAnswerToASilentClientsFINIsNotBlamedOnTheServer(t *testing.T) {
	talk := connect(1, 2)
	talk.wait(5*time.Second).put(client, fin|ack, 0, nil)
	talk.sent[client]++
	talk.wait(20*ms).say(server, []byte("408"))
	talk.say(client, nil)
	equal(t, "waits", listed(talk.only(t).Breakdown.Waits), "server-busy/host")
}

func TestASYNACKThatTheClientEchoesWasNotLost(t *testing.T) {
	for echo, want := range map[uint32]string{500: "path-delay", 600: "synack-lost"} {
		talk := &talk{first: [2]uint32{1, 2}}
		stamp := func(value, echo uint32) {
			talk.options = binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint32([]byte{1, 1, 8, 10}, value), echo)
		}
		for try := range uint32(2) {
			stamp(100+100*try, 0)
			talk.wait(time.Duration(try)*100*ms).put(client, syn, -1, nil)
			stamp(500+100*try, 100)
			talk.put(server, syn|ack, -1, nil)
		}
		stamp(201, echo)
		talk.wait(ms).say(client, nil)
		stamp(602, 201)
		talk.wait(ms).say(server, []byte("banner"))
		stamp(203, 602)
		talk.wait(ms).say(client, nil)
		equal(t, want, listed(talk.only(t).Breakdown.Waits), want)
	}
}

func TestASYNACKTakenAfterARepeatedSYNMayHaveBeenLate(t *testing.T) {
	talk := &talk{first: [2]uint32{1, 2}}
	talk.put(client, syn, -1, nil)
	talk.put(server, syn|ack, -1, nil)
	talk.wait(2300*ms).put(server, syn|ack, -1, nil)
	talk.wait(700*ms).put(client, syn, -1, nil)
	talk.wait(4*time.Second).say(client, nil, []byte("ask"))
	talk.say(server, []byte("answer"))
	talk.say(client, nil)
	var alternatives [][]string
	for _, wait := range talk.only(t).Breakdown.Waits {
		alternatives = append(alternatives, wait.Alternatives)
	}
	equal(t, "alternatives", alternatives, [][]string{{"synack-lost", "ack-lost", "path-delay"}, {"host", "path-delay"}})
}
