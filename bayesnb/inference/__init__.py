"""MLE, MAP, the exact posterior and NUTS, each ending in a `Fit`."""
