"""Progress bars show on a terminal, unless the run is quiet."""

import sys


def test_a_terminal_shows_progress_bars(samples, capsys, monkeypatch):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    samples.map()
    assert "Testing variants" in capsys.readouterr().err
    samples.map(quiet=True)
    assert capsys.readouterr().err == ""
