"""sentence-transformers with logistic regression: texts on standard input, figures on output.

It needs an older `tokenizers` than deciban does, so it runs in an environment of its own.
"""

import json
import sys

from sentence_transformers import SentenceTransformer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from timing import best

train, test = json.load(sys.stdin)
encoder = SentenceTransformer("sentence-transformers/all-MiniLM-L6-v2", device="cpu")
model = make_pipeline(FunctionTransformer(encoder.encode), LogisticRegression(C=100))
fit, predict = best(lambda: model.fit(*train)), best(lambda: model.predict(test[0]))
print(json.dumps([fit, predict, model.score(*test)]))
