package protocol

import (
	"fmt"
	"time"
)

// Limits on a claim, which is stored and shown to every viewer.
const (
	MaxLabelBytes = 200
	MaxTeams      = 256
)

// A Box is what the owner of a channel says about itself. All of it is optional.
type Box struct {
	Name     string   `json:"name,omitzero"`
	Revision string   `json:"revision,omitzero"`
	Teams    []string `json:"teams,omitzero"`
}

// A Claim asks for a channel's commands. The zero value is a valid claim.
type Claim struct {
	// ID is a random text that a box keeps for its whole life, so that it is known
	// when it reconnects. Such a box must ignore a command that it has had before.
	// If it is empty, one is made up.
	ID string `json:"claim,omitzero"`
	// Resume says that the claim has won before, and must not displace another.
	Resume bool `json:"resume,omitzero"`
	Box
}

// Check returns why c passes a limit.
func (c Claim) Check() error {
	if len(c.Teams) > MaxTeams {
		return fmt.Errorf("the claim has %d teams; the limit is %d", len(c.Teams), MaxTeams)
	}
	for _, label := range append([]string{c.ID, c.Name, c.Revision}, c.Teams...) {
		if len(label) > MaxLabelBytes {
			return fmt.Errorf("%.20q... has %d bytes; the limit for a claim's id, name, revision or team is %d", label, len(label), MaxLabelBytes)
		}
	}
	return nil
}

// An Owner is the box that last claimed a channel.
type Owner struct {
	Channel string `json:"channel"`
	// Claim is the id of the box's claim, or "" if the channel has no box.
	Claim string `json:"claim,omitzero"`
	Box
	// Since is when the claim won.
	Since time.Time `json:"since,omitzero"`
	// Connected is true while a command would reach the box.
	Connected bool `json:"connected"`
	// Released is true once the box has been told, or is to be told, to exit.
	Released bool `json:"released,omitzero"`
}

// Owners is the answer to GET /api/boxes.
type Owners struct {
	Boxes []Owner `json:"boxes"`
}
