"""For each family of cases, the calls of strida and of its peers, and the check of a result."""
