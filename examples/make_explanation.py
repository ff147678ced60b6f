"""Draw docs/explanation.png: why the tuned model routes one of the bundled tickets as it does."""

from pathlib import Path

from deciban import TunedNaiveBayes
from deciban.report import plots

HERE = Path(__file__).parent

model = TunedNaiveBayes().fit(HERE / "tickets.csv", "team")
ticket = {
    "opened": "2025-06-16",
    "plan": "pro",
    "channel": "chat",
    "seats": 12,
    "attachment": False,
    "message": "Charged twice after an API error",
}
ax = plots.explanation(model.explain(ticket), most=10)
ax.figure.suptitle(f"“{ticket['message']}”", style="italic")
ax.figure.savefig(HERE.parent / "docs" / "explanation.png", dpi=150)
