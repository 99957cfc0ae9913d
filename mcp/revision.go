package mcp

import "slices"

// A revision is a version of the protocol. Later ones are greater. This file is
// the only place that knows their names and what sets them apart.
type revision uint8

const (
	// unknownRevision stands for a peer that has not said. It is served as a legacy
	// one, and sent everything.
	unknownRevision revision = iota
	rev20241105
	rev20250326
	rev20250618
	rev20251125
	rev20260728

	latestRevision = rev20260728
	latestLegacy   = rev20251125
	// assumedRevision is what the specification says an HTTP request without a
	// version header speaks.
	assumedRevision = rev20250326
)

var revisionNames = [...]string{"", "2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25", "2026-07-28"}

func (r revision) String() string { return revisionNames[r] }

func parseRevision(version string) revision {
	return revision(max(0, slices.Index(revisionNames[:], version)))
}

// SupportedProtocolVersions returns the revisions that this package speaks, newest
// first.
func SupportedProtocolVersions() []string { return allRevisions.names() }

// A span is the revisions that have a feature. A zero end is open.
type span struct{ first, last revision }

// What the revisions have. The method table and the shapes of messages say where
// each of these applies.
var (
	always           = span{}
	legacyEra        = span{last: latestLegacy}
	modernEra        = span{first: rev20260728}
	hasBatches       = span{last: rev20250326}
	hasAudio         = span{first: rev20250326}
	hasToolHints     = span{first: rev20250326}
	hasCompletions   = span{first: rev20250326} // the capability; the method is older
	hasProgressText  = span{first: rev20250326}
	hasTitles        = span{first: rev20250618}
	hasNestedMeta    = span{first: rev20250618}
	hasModifiedTime  = span{first: rev20250618}
	hasResourceLinks = span{first: rev20250618}
	hasStructured    = span{first: rev20250618}
	hasElicitation   = span{first: rev20250618}
	hasChosenArgs    = span{first: rev20250618} // the context of a completion
	hasIcons         = span{first: rev20251125}
	hasSamplingTools = span{first: rev20251125}
	hasElicitModes   = span{first: rev20251125}
	hasPolling       = span{first: rev20251125}
	hasElicitIDs     = span{first: rev20251125, last: rev20251125}
	hasCoreTasks     = span{first: rev20251125, last: rev20251125}
	hasLegacyWhole   = span{first: latestLegacy} // all that any legacy revision has
	hasAnyOutput     = span{first: rev20260728}  // not objects alone
)

// has reports whether r has a feature. An unknown revision has the latest legacy
// one's.
func (r revision) has(s span) bool {
	if r == unknownRevision {
		r = latestLegacy
	}
	return r >= s.first && (s.last == unknownRevision || r <= s.last)
}

func (r revision) modern() bool { return r.has(modernEra) }

// A revisionSet has a bit for each revision.
type revisionSet uint8

const (
	allRevisions    revisionSet = 1<<(latestRevision+1) - 2
	legacyRevisions revisionSet = 1<<(latestLegacy+1) - 2
)

func (s revisionSet) contains(r revision) bool { return s&(1<<r) != 0 }

// newest returns unknownRevision for an empty set.
func (s revisionSet) newest() revision {
	r := latestRevision
	for r > unknownRevision && !s.contains(r) {
		r--
	}
	return r
}

func (s revisionSet) names() []string {
	names := []string{}
	for r := latestRevision; r > unknownRevision; r-- {
		if s.contains(r) {
			names = append(names, r.String())
		}
	}
	return names
}

// revisionsNamed ignores the versions that it does not know.
func revisionsNamed(versions []string) revisionSet {
	var s revisionSet
	for _, v := range versions {
		s |= 1 << parseRevision(v)
	}
	return s & allRevisions
}

// looksModern reports whether a version, known or not, is of the modern era.
// Versions are dates, so they sort as text.
func looksModern(version string) bool { return version >= rev20260728.String() }

// eraHas is a lenient has, for what a peer sends: any revision of r's era will do.
func (r revision) eraHas(s span) bool {
	if r.modern() {
		return r.has(s)
	}
	return s.first <= latestLegacy
}
