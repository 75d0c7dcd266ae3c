"""What lasts: variables and devices for a session, and the state of one run."""
