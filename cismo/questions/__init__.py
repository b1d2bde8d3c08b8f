"""From options to the questions that methods answer: the input, the sets and their controls."""
