"""Many analyses in one job: of many sets, or of a config's sweep. They stay in memory, or get a folder each."""
