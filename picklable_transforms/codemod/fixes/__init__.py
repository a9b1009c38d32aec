"""Edits that repair a finding."""
