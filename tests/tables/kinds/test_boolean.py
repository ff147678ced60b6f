import pytest


@pytest.mark.parametrize(
    "pair", ["1 0", "TRUE FALSE", "True False", "yes NO", "Y N", "t f", "WAHR FALSCH", "1.0 0.0"]
)
def test_booleans(column, pair):
    result = column([*pair.split(), "NA"])
    assert (result.kinds["x"], result.columns["x"]) == ("boolean", [1, 0, None])
