"""The few hot loops.

The Python modules here say what is computed, and put arrays into the types that the loops take.
The loops are Cython, compiled at install, and a batch runs without the interpreter's lock.
"""
