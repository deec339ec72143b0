import hivemix
from tests.test_stored import ROWS, STORED


def test_a_net_has_residuals_and_epochs_but_no_shares(tmp_path):
    model = hivemix.load(STORED / "mlp.safetensors")
    results = model.report(ROWS, page := tmp_path / "page.html")
    assert results["residuals"]["rows"] == len(ROWS) and "columns" not in results
    assert all(words in page.read_text() for words in ("Adam", "A net's prediction is not a sum"))
