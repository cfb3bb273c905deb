"""What stands behind the handles of the native interface."""
