"""Write tickets.csv: generated support tickets, from model-written phrases. None is real."""

import csv
import datetime as dt
import random
from pathlib import Path

# Small words such as "was" are spread over the teams, as in real tickets. Otherwise they would be
# the best evidence there is.
PROBLEMS = {
    "billing": [
        "I was charged twice this month",
        "the invoice shows the wrong amount",
        "we need a refund for the last payment",
        "you charged the wrong card at renewal",
        "please add our tax number to the invoice",
        "there is a fee on the receipt that I do not recognise",
        "the discount is missing from the bill",
    ],
    "technical": [
        "the app crashes when I upload a file",
        "the export stops with a timeout error",
        "the dashboard was very slow to load",
        "sync has been broken since the update",
        "the API returns an error on every request",
        "the report page was blank again",
        "notifications stopped arriving",
    ],
    "account": [
        "I cannot log in after resetting my password",
        "please change the email on my account",
        "I was locked out and the code never arrives",
        "we want to add a new admin",
        "please delete my account and data",
        "a former colleague still has access",
    ],
    "sales": [
        "can we get a quote for more seats",
        "I was hoping for a demo of the enterprise plan",
        "is there a discount for schools",
        "what does it cost to upgrade",
        "could you extend our trial",
    ],
}
VAGUE = ["something is not right", "I have a question about our plan", "can someone call me back"]
OPENINGS = ["", "", "Hello, ", "Hi team, ", "Good morning, ", "Urgent: ", "Sorry to ask, but "]
CLOSINGS = ["", "", " Thanks.", " Please help.", " Any news?", " This is the second time."]

# Share of tickets, weights of plans, weights of channels, mean log seats, chance of an attachment.
TEAMS = {
    "billing": (32, (1, 6, 3), (6, 2, 2), 2.0, 0.35),
    "technical": (36, (3, 4, 3), (3, 6, 1), 2.3, 0.55),
    "account": (20, (6, 3, 1), (4, 5, 1), 1.3, 0.10),
    "sales": (12, (3, 3, 4), (4, 1, 5), 3.2, 0.08),
}


def ticket(number: int, rng: random.Random) -> dict[str, object]:
    team = rng.choices(list(TEAMS), [traits[0] for traits in TEAMS.values()])[0]
    _, plans, channels, log_seats, attaches = TEAMS[team]
    text = rng.choice(VAGUE if rng.random() < 0.12 else PROBLEMS[team])
    if rng.random() < 0.3:
        text += ", and " + rng.choice(rng.choice(list(PROBLEMS.values())))
    text = rng.choice(OPENINGS) + text + "." + rng.choice(CLOSINGS)
    # Bills go out at the start of the month.
    day = rng.randint(1, 7) if team == "billing" and rng.random() < 0.5 else rng.randint(1, 28)
    return {
        "id": number,
        "opened": dt.date(2025, rng.randint(1, 12), day),
        "plan": rng.choices(["free", "pro", "enterprise"], plans)[0],
        "channel": rng.choices(["email", "chat", "phone"], channels)[0],
        "seats": "" if rng.random() < 0.06 else max(1, round(rng.lognormvariate(log_seats, 0.9))),
        "attachment": "yes" if rng.random() < attaches else "no",
        "message": text[0].upper() + text[1:],
        "team": team,
    }


if __name__ == "__main__":
    rng = random.Random(0)
    rows = [ticket(number, rng) for number in range(1, 801)]
    with Path(__file__).with_name("tickets.csv").open("w", newline="") as file:
        writer = csv.DictWriter(file, rows[0], lineterminator="\n")
        writer.writeheader()
        writer.writerows(rows)
