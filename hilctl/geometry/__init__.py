"""Rotations, poses, simple shapes and small linear algebra."""
