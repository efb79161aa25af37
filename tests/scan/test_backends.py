"""A GPU that cannot multiply is refused before any work."""

import pytest

import eqtlnet


@pytest.mark.parametrize("fault", ["cannot use this GPU", "wrong product"])
def test_a_gpu_is_tried_before_any_work(samples, fault, monkeypatch):
    torch = pytest.importorskip("torch")
    from eqtlnet.scan.backends import gpu

    tile = gpu.TorchBackend("cpu")
    assert tile.multiplies_correctly()

    def product(rows, columns):
        if fault == "wrong product":
            return torch.zeros(len(rows), columns.shape[1])
        raise RuntimeError("CUDA driver version is insufficient")

    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    monkeypatch.setattr(torch, "_int_mm", product)
    monkeypatch.setattr(gpu, "TorchBackend", lambda device: tile)
    monkeypatch.setattr("eqtlnet.commands.eqtl.analysis.EqtlAnalysis.run", pytest.fail)
    with pytest.raises(eqtlnet.InputError, match=fault):
        samples.map(device="cuda")
