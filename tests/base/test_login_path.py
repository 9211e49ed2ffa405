from helse_desktop.base.login_path import adopt_login_path


def test_started_from_finder_helse_has_the_path_of_a_login_shell(tmp_path):
    (tmp_path / ".bash_profile").write_text("printf 'Welcome'\nexport PATH='/my tools/bin':.:$PATH\n")
    given = {"HOME": str(tmp_path), "SHELL": "/bin/bash", "PATH": "/usr/bin:/bin"}
    adopt_login_path(from_finder := dict(given), "darwin")
    assert from_finder["PATH"].startswith("/my tools/bin:/")

    adopt_login_path(in_a_terminal := given | {"TERM": "xterm"}, "darwin")
    adopt_login_path(on_linux := dict(given), "linux")
    assert in_a_terminal["PATH"] == on_linux["PATH"] == given["PATH"]

    adopt_login_path(with_no_shell := given | {"SHELL": "/no/such/shell"}, "darwin")
    assert with_no_shell["PATH"] == "/usr/bin:/bin:/opt/homebrew/bin:/usr/local/bin"
