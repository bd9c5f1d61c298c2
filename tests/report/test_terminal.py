from mvatool.report.numbers import measured
from mvatool.report.terminal import print_summary


def test_in_a_pipe_every_row_is_whole_and_names_stay_text(reported, capsys, monkeypatch):
    summary, _ = reported
    monkeypatch.setenv("COLUMNS", "40")
    print_summary(summary)
    lines = capsys.readouterr().out.splitlines()
    for name, method in summary["methods"].items():
        for cell in (measured(method, "auc_test"), measured(method["cut"])):
            assert any(line.startswith(name) and cell in line for line in lines)
    for name, sample in summary["samples"].items():
        assert any(line.startswith(name) and f" {sample['events']:,} " in line for line in lines)
