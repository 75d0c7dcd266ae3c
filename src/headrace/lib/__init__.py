"""The libraries, written purely in ops. Siblings use one another without a cycle."""
