"""What a script finds in its box: `/project`, and `helse` as a module and as a command."""

import inspect
import json

from tests.interface import samples, shapes

USE_THE_CLIENT = """
import helse, subprocess, sys

def use(*arguments):
    done = subprocess.run(["helse", *arguments], capture_output=True, text=True)
    output = json_shape(json.loads(done.stdout)) if "--json" in arguments else done.stdout
    return {"exit": done.returncode, "output": output}

seen = {name: signature(each) if inspect.isfunction(each := getattr(helse, name)) else "class" for name in helse.__all__}
rows = helse.query("shop", "SELECT * FROM orders")
seen["Rows: uses"] = repr([len(rows), rows[0], list(rows), rows.to_dicts()])
seen["query()"] = object_shape(rows)
seen["schema()"] = json_shape(helse.schema("shop"))
seen["tools()"] = json_shape([tool for tool in helse.tools() if tool["name"] == "fetch_url"])
seen["call()"] = object_shape(helse.call("fetch_url", url=sys.argv[1]))
seen["Result: order"] = " ".join(helse.Result._fields[:3])
seen["fetch_url()"] = object_shape(helse.fetch_url(sys.argv[1]))
seen["web_search()"] = json_shape(helse.web_search("tea"))
seen["http_request()"] = object_shape(helse.http_request("GET", sys.argv[1]))
try:
    helse.call("absent")
except helse.ToolError:
    seen["a failed call"] = "ToolError"
seen["database query"] = use("database", "query", "shop", "SELECT * FROM orders", "--max-rows", "1")
seen["database query --json"] = use("database", "query", "shop", "SELECT * FROM orders", "--json")
seen["database schema --json"] = use("database", "schema", "shop", "orders", "--json")
seen["tool list --json"] = use("tool", "list", "--json")
seen["tool call --json"] = use("tool", "call", "fetch_url", json.dumps({"url": sys.argv[1]}), "--json")
seen["tool call --json (failed)"] = use("tool", "call", "absent", "--json")
print(json.dumps(seen))
"""


def test_the_client(seen, helse, tmp_path, web, jail):
    samples.add_database(helse, tmp_path)
    assert helse("tool", "search", "searxng", web.url).returncode == 0
    tools = [f"--tool={name}" for name in ("fetch_url", "web_search", "http_request")]
    access = ("--database", "shop", "--allow-host", samples.serve_pages(web), *tools)
    code = inspect.getsource(shapes) + USE_THE_CLIENT
    done = helse("run", "--yes", "--level", jail, *access, "-c", code, "--", f"{web.url}/page")
    assert done.returncode == 0, done.stderr
    seen.update(json.loads(done.stdout))
    seen.assert_nothing_is_lost()


def test_the_project_is_at_slash_project(seen, helse, project, local_isolated_level):
    samples.fill(project)
    code = "test . -ef /project && cat /project/old.txt && echo new >/project/made.txt"
    result = helse.json("run", "--yes", "--level", local_isolated_level, "--language", "bash", "-c", code)
    seen.update(status=result["status"], stdout=result["stdout"], changed=[each["path"] for each in result["changes"]])
    seen.assert_nothing_is_lost()
