def test_a_workspace_from_the_command_line(helse, project, jail):
    (project / "q1.csv").write_text("n\n1\n2\n")
    assert helse.json("workspace create", "sales")["name"] == "sales"
    assert helse.json("workspace upload", "sales", "q1.csv")["paths"] == ["uploads/q1.csv"]
    code = "open('total.txt', 'a').write(str(sum(map(int, open('uploads/q1.csv').readlines()[1:]))))"
    done = helse("run", "--yes", "--level", jail, "--workspace", "sales", "-c", code)
    assert "saved in the workspace sales" in done.stderr and "helse apply" not in done.stderr
    again = helse.json("rerun", "last", "--yes", "--level", "host")
    assert (again["workspace"], again["project"], again["changes"][0]["kind"]) == ("sales", None, "modified")
    assert "Rolled back to before run" in helse("workspace", "rollback", "sales", "last").stderr
    assert helse("workspace", "download", "sales", "total.txt").returncode == 0
    assert (project / "total.txt").read_text() == "3"
    assert "uploads/q1.csv" in helse("workspace", "files", "sales", "-r").stdout

    assert helse("run", "-w", "sales", "--mount", "none", "-c", "1").returncode == 2
    assert "is a path" in helse.json("run", "-y", "-w", "../sales", "-c", "print(1)")["message"]
    unasked = helse("workspace", "rm", "sales")
    assert unasked.returncode == 1 and "2 files" in unasked.stderr and "--yes" in unasked.stderr
    assert helse("workspace", "rm", "sales", "--yes").returncode == 0
    assert helse.json("workspace list") == []


def test_a_workflow_runs_from_cron_as_it_was_approved(helse, project):
    (script := project / "job.py").write_text(
        "import sys; open('log.txt', 'a').write('x'); print(sys.argv[1:], sys.stdin.read())\n"
    )
    assert helse("workflow", "save", "job", "job.py", "--level", "host").returncode == 1
    assert helse("workflow", "save", "job", "job.py", "--level", "host", "--yes", "--", "-a").returncode == 0
    script.write_text("print('edited')\n")
    done = helse("workflow", "run", "job", stdin="ignored", cwd="/")
    assert (done.returncode, done.stdout) == (0, "['-a'] \n") and "has changed since it was approved" in done.stderr
    assert "log.txt" in helse("workflow", "runs", "job").stdout

    script.write_text("raise SystemExit(4)\n")
    edited = helse.json("workflow save", "job", "job.py", "--yes", "--timeout", "5")
    assert (edited["policy"]["level"], edited["policy"]["timeout_s"], edited["args"]) == ("host", 5, ["-a"])
    assert helse("workflow", "run", "job").returncode == 4
    assert helse.json("workflow list")[0]["last_run"]["status"] == "failed"
    assert helse("workflow", "rm", "job", "--yes").returncode == 0
    assert helse("workflow", "run", "job").returncode == 125


def test_a_workflow_can_be_deleted_without_the_workspace_that_it_was_handed(helse, project):
    (project / "job.py").write_text("open('log.txt', 'a').write(' and the job')")
    helse("workspace", "create", "sales")
    helse("run", "--yes", "--level", "host", "--workspace", "sales", "-c", "open('log.txt', 'w').write('mine')")
    helse("workflow", "save", "job", "job.py", "--level", "host", "--workspace", "sales", "--yes")
    assert helse("workflow", "run", "job").returncode == 0
    assert "--keep-workspace" in helse("workflow", "rm", "job").stderr
    assert helse.json("workflow rm", "job", "--keep-workspace", "--yes")["deleted"] == "job"
    assert (helse.json("workflow list"), len(helse.json("history"))) == ([], 2)
    helse("workspace", "download", "sales", "log.txt")
    assert (project / "log.txt").read_text() == "mine and the job"
    assert helse("workspace", "rm", "sales", "--yes").returncode == 0
