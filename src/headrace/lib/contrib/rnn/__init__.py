"""contrib's recurrent cells, wrappers and stacked loops."""
