"""Optimizers, schedules, saving and coordination."""
