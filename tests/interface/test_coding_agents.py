"""`helse agent`."""


def test_coding_agents(seen, helse_home):
    (helse_home / "config/agents").mkdir(parents=True)
    (helse_home / "config/agents/toy.toml").write_text('command = ["bash", "-c"]\n')
    seen.command("agent toy", "--yes", "--level", "host", "--", "echo 1 > one.txt; helse-checkpoint")
    seen.command("agent list")
    seen.command("agent reset", "toy")
    seen.command("agent absent", exits=125)
    seen.assert_nothing_is_lost()
