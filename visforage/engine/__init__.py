"""Compile a stage and drive one ViZDoom process."""
