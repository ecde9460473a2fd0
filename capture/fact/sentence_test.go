package fact

import (
	"os"
	"regexp"
	"strings"
	"testing"
)

func TestEveryPlaceInASignIsFilled(t *testing.T) {
	source, err := os.ReadFile("evidence.go")
	places := regexp.MustCompile(`\$\w+`).FindAllString(string(source), -1)
	if err != nil || places == nil {
		t.Fatal("no signs were read: ", err)
	}
	for _, place := range places {
		if wait := (Wait{Evidence: Evidence{Sign: Sign(place)}}); strings.Contains(wait.Sentence(), "$") {
			t.Errorf("phrase has no words for %s", place)
		}
	}
}

func TestASuspectThatIsRuledOutLeavesTheSentence(t *testing.T) {
	const seen = "server segment 2 (Certificate, inferred), of 1448 bytes, vanished 3 times on its way to the client while its empty packets got through"
	const obstacle = ", as on a path with a smaller MTU and no ICMP"
	for suspects, want := range map[[2]bool]string{
		{true, true}: seen + obstacle + ", or in a long burst of loss", {true, false}: seen + obstacle, {false, true}: seen,
	} {
		wait := Wait{Message: "Certificate", Evidence: Evidence{
			Sign: LargeVanished, Segment: 2, Bytes: 1448, Times: 3, Inferred: true, MayBeObstacle: suspects[0], MayBeBurst: suspects[1],
		}}
		if got := wait.Sentence(); got != want {
			t.Errorf("%v: %s", suspects, got)
		}
	}
}
