"""What each operation means, a file a family."""
