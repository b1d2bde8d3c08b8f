"""From oligomers to motifs and their sites."""
