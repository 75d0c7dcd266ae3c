"""`Session`: from fetches and feeds to a plan, and from its results back to the caller."""
