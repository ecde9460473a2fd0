package rollout

import (
	"cmp"

	"github.com/pqlab/pqlab/analysis/experiment/question"
	"github.com/pqlab/pqlab/analysis/internal/sheet"
	"github.com/pqlab/pqlab/analysis/study"
	"github.com/pqlab/pqlab/internal/table"
)

// Steps asks what each step of a roll-out costs, and whom it locks out.
var Steps = question.Question{
	ID: "steps", Heading: "Steps of the roll-out",
	Sentence: "Each step is the same chain with other algorithms. These tables hold what the page above rests on, with the reason for each refusal.",
	Tables: []question.Table{
		{Name: "steps", Build: stepsTable, Title: "Flights, round trips and room", Open: true},
		{Name: "clients", Build: clientsTable, Title: "Each client at each step", Open: true},
	},
}

func stepsOf(s *study.Study) []*Step { return cmp.Or(Of(s), &Check{}).Steps }

func stepsTable(s *study.Study) *table.Table {
	t := sheet.New(s, []string{"tls", "transport"}, sheet.Text("stand_in"),
		sheet.Numbers(0, "server_flight_bytes", "round_trips", "extra_round_trips", "room_bytes"), sheet.Text("room_approximate", "remedy", "problem"))
	for _, step := range stepsOf(s) {
		for _, over := range step.transports() {
			if over.base != nil {
				t.Add(over.base, sheet.Distrust(over.base), step.StandIn, over.FlightBytes, over.RoundTrips, over.Extra, over.Room, over.Approximate,
					cmp.Or(over.Remedy, &Remedy{}).Name, cmp.Or(over.Problem, over.Unknown))
			}
		}
	}
	return t.Finish("Round trips run from the first packet to the first byte, and the extra ones are beyond the first step's. Room is negative past the first cliff.")
}

func clientsTable(s *study.Study) *table.Table {
	t := sheet.New(s, []string{"tls", "transport"}, sheet.Text("client_release", "outcome", "negotiated_group", "wire_features", "diagnosis"))
	for _, step := range stepsOf(s) {
		for _, c := range step.Clients {
			t.Add(c.profile, nil, c.Title, c.Outcome, c.Group, c.profile.Features, c.Reason)
		}
	}
	return t.Finish("A client is refused where an alert, or a close before the handshake's end, stopped every request. Of any other failure, pqlab cannot tell.")
}
