"""Made-up claims, with a cost, a grade and tags that follow from their columns by known laws."""

import numpy as np
import pandas as pd

WORDS = {"fire": "smoke burnt flames", "water": "leak flood wet", "theft": "stolen broken lock"}
GRADES = ["low", "medium", "high"]
NOISE = 5.0


def claims(n_rows, seed=0):
    random = np.random.default_rng(seed)
    size, region = random.uniform(0, 10, n_rows).round(2), random.choice(["north", "south"], n_rows)
    marks = random.random((n_rows, 3)) < [0.4, 0.3, 0.15]
    tags = [[tag for tag, has in zip(WORDS, row, strict=True) if has] for row in marks]
    filler = ["the", "house", "was", "claim", "today", "please", "our", "room", "help", "again"]
    texts = [
        " ".join([*random.choice(filler, 6), *(random.choice(WORDS[tag].split()) for tag in own)])
        for own in tags
    ]
    expected = 20 + 4 * size + 15 * (region == "south")
    cost = (expected + random.normal(0, NOISE, n_rows)).round(2)
    large = random.random(n_rows) < size / 10
    return pd.DataFrame(
        {
            "size": size,
            "region": region,
            "text": texts,
            "expected": expected,
            "cost": cost,
            "grade": np.array(GRADES)[np.digitize(cost, [40, 55])],
            "tags": [
                "|".join(own + ["large"] * bool(x)) for own, x in zip(tags, large, strict=True)
            ],
        }
    )


def matrix(cells):
    return cells.str.get_dummies("|").drop(columns="", errors="ignore")


TRAIN, TEST = claims(900), claims(1500, 1)
INPUTS = ["size", "region", "text"]
