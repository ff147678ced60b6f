"""The encoder of the saved models with meaning. It must never change."""

import numpy as np


class Letters:
    def encode(self, texts):
        return (
            np.array([np.bincount([0, *(ord(c) % 8 for c in t)], minlength=8) for t in texts]) * 1.0
        )
