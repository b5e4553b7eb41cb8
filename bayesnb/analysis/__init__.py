"""What a fit can say beyond its predictions, in tables and arrays under the user's own names."""
