"""The retina, the cores and auxiliary losses, in plain PyTorch."""
