"""The few hot loops.

Each module here holds a plain twin, which is the specification, and calls its Numba version in
`compiled/` when `choice` finds the job large enough.
"""
