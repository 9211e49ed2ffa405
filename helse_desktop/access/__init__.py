"""What a box can reach, and nothing else does: the `gateway`, the `credentials` that it adds, and `tools`."""
