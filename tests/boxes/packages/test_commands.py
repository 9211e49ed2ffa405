from tests.support.package_servers import wheel


def test_requirements_are_installed_only_on_request_and_prune_frees_them(helse, project, index, jail):
    index.add(wheel("tiny"))
    (project / "requirements.txt").write_text("tiny\n")
    command = ("run", "--level", jail, "--yes", "-c", "import tiny; print(tiny.VERSION)")

    unasked = helse(*command)
    assert (unasked.returncode, index.seen) == (1, [])
    assert "to install them add: --with tiny" in unasked.stderr

    asked = helse(*command, "--requirements")
    assert asked.stdout == "1.0\n"
    assert f"The installer's connections: 127.0.0.1:{index.port} (" in asked.stderr
    assert "tiny==1.0" not in asked.stderr  # The log has folded away.
    assert "Trying again with pip" in helse(*command, "--with", "invented").stderr
    assert [each["installed"] for each in helse.json("package list")] == [["tiny 1.0"]]
    assert helse("prune", "--yes").returncode == 0
    assert helse.json("package list") == []


def test_a_scripts_own_packages_are_not_installed_without_approval(helse, index, jail):
    code = '# /// script\n# dependencies = ["tiny"]\n# ///\nprint(1)'
    index.add(wheel("tiny"), age_days=2)

    done = helse("run", "--level", jail, "-c", code, env={"HELSE_MODE": "auto"})

    assert (done.returncode, index.downloads()) == (126, [])
    assert "The name tiny is new: it was first published 2 days ago." in done.stderr
    assert "tiny 1.0: First published 2 days ago, and this version 2 days ago. Installing runs none" in done.stderr
    assert "Installs the package tiny" in done.stderr


def test_one_command_installs_the_science_libraries_and_another_removes_them(helse, index):
    index.add(*map(wheel, ("matplotlib", "numpy", "pandas", "scikit-learn", "scipy")))

    made = helse.json("package science")

    assert (made["science"], len(made["installed"])) == (True, 5)
    assert helse.json("package rm", made["id"])["freed_bytes"] > 0
    assert "There is no set" in helse.json("package rm", made["id"])["message"]
