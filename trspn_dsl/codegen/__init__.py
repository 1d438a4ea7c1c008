"""Schedules to numpy source."""
