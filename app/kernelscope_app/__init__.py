"""The Kernelscope window and commands."""
