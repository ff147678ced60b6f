"""The loops behind the modules of `kernels`, which alone call them."""
