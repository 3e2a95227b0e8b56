"""Telling which layout a bare path has, and accounting for what that guess leaves unused."""
