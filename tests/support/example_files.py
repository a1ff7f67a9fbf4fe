from pathlib import Path

EXAMPLES = Path(__file__).parents[2] / "examples"
PENGUINS = EXAMPLES / "penguins.csv"
TENNIS = EXAMPLES / "play_tennis.csv"
CREDIT = EXAMPLES / "credit_risk.csv"
