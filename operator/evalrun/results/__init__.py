"""Trial records, and what follows from them: tallies, gates, the bill and fingerprints. No I/O."""
