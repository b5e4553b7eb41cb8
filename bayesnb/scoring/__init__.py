"""Quick routes to the log densities of many cells. The contract test holds each to its family's distribution."""
