import pytest


@pytest.mark.parametrize(
    ("words", "expected"),
    [("trspnc ch", ["check"]), ("trspnc fmt --c", ["--check"]), ("trspnc check --se", ["--set"])],
)
def test_bash_is_offered_commands_and_options(words, expected, trspnc, monkeypatch):
    monkeypatch.setenv("_TRSPNC_COMPLETE", "complete_bash")
    monkeypatch.setenv("COMP_WORDS", words)
    monkeypatch.setenv("COMP_CWORD", str(len(words.split()) - 1))
    status, out, _ = trspnc()
    assert (status, out.split()) == (0, expected)


@pytest.mark.parametrize("shell", ["bash", "zsh", "fish"])
def test_each_shell_has_a_script(shell, trspnc, monkeypatch):
    monkeypatch.setenv("_TRSPNC_COMPLETE", f"source_{shell}")
    status, out, _ = trspnc()
    assert status == 0 and f"_TRSPNC_COMPLETE=complete_{shell}" in out
