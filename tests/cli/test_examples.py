from pathlib import Path

EXAMPLES = Path(__file__).parents[2] / "examples"


def test_the_examples_are_copied_and_nothing_is_replaced(cli):
    Path("examples").mkdir()
    Path("examples/german.csv").write_text("mine")
    assert "churn.csv" in cli("examples").out
    assert Path("examples/churn.csv").read_bytes() == (EXAMPLES / "churn.csv").read_bytes()
    assert Path("examples/german.csv").read_text() == "mine"
