"""The generative model, and the statistics of the rows that it has seen."""
